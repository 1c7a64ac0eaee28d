#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// COCO's masks, read into the form of tasks::MaskView: the height, the width, and then the edges.
// A run may go on from one column to the next.
namespace saccade::replay {

using Mask = std::vector<std::uint32_t>;
using MaskWords = std::span<const std::uint32_t>;

// An x and a y in pixels for each corner.
using Polygon = std::vector<double>;

// The counts that COCO's compressed text stands for. Throws UsageError, with the problem alone.
std::vector<std::int64_t> decompress_counts(std::string_view text);

// Throws UsageError, with the problem alone, unless the counts fill the picture.
Mask mask_of_counts(int width, int height, std::span<const std::int64_t> counts);

// Their union, with the same pixels as pycocotools gives.
Mask mask_of_polygons(int width, int height, std::span<const Polygon> polygons);

double mask_area(MaskWords mask);
double shared_area(MaskWords one, MaskWords other);

}  // namespace saccade::replay
