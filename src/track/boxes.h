#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "saccade/detection.h"

// The arithmetic of boxes. Axis 0 is across the picture, and axis 1 is down it.
namespace saccade::track {

// A box as its centre's x and y, its width and its height.
using Shape = std::array<float, 4>;

constexpr float smallest_side = 0.001F;

inline Shape shape_of(const Box& box) {
  return {(box.left + box.right) / 2, (box.top + box.bottom) / 2,
          std::max(box.right - box.left, smallest_side),
          std::max(box.bottom - box.top, smallest_side)};
}

inline Box box_of(const Shape& shape) {
  return {shape[0] - shape[2] / 2, shape[1] - shape[3] / 2, shape[0] + shape[2] / 2,
          shape[1] + shape[3] / 2};
}

inline std::pair<float, float> span_of(const Box& box, int axis) {
  return axis == 0 ? std::pair(box.left, box.right) : std::pair(box.top, box.bottom);
}

inline Box scaled(const Box& box, float horizontal, float vertical) {
  return {box.left * horizontal, box.top * vertical, box.right * horizontal, box.bottom * vertical};
}

inline Box in_fractions(const Box& box, int width, int height) {
  return scaled(box, 1 / static_cast<float>(std::max(width, 1)),
                1 / static_cast<float>(std::max(height, 1)));
}

inline Box hull_of(const Box& first, const Box& second) {
  return {std::min(first.left, second.left), std::min(first.top, second.top),
          std::max(first.right, second.right), std::max(first.bottom, second.bottom)};
}

inline float area_of(const Box& box) {
  return (box.right - box.left) * (box.bottom - box.top);
}

inline float shared_area(const Box& first, const Box& second) {
  const float width = std::min(first.right, second.right) - std::max(first.left, second.left);
  const float height = std::min(first.bottom, second.bottom) - std::max(first.top, second.top);
  return std::max(width, 0.0F) * std::max(height, 0.0F);
}

// Intersection over union.
inline float overlap(const Box& first, const Box& second) {
  const float shared = shared_area(first, second);
  return shared > 0 ? shared / (area_of(first) + area_of(second) - shared) : 0;
}

// How much of the box lies within the other, from 0 to 1.
inline float share_within(const Box& box, const Box& other) {
  const float shared = shared_area(box, other);
  return shared > 0 ? shared / area_of(box) : 0;
}

// Whether the edge of what is analysed cuts the box along that axis. An empty view is not known.
inline bool is_cut(const Box& box, int axis, const Box& view) {
  constexpr float margin = 0.005F;
  const auto [start, end] = span_of(box, axis);
  const auto [first, last] = span_of(view, axis);
  const float size = last - first;
  return size > 0 && (start - first <= margin * size || end - first >= (1 - margin) * size);
}

}  // namespace saccade::track
