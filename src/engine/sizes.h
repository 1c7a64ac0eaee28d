#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "compute/sampling.h"
#include "engine/engine.h"

namespace saccade::engine {

struct Sizes {
  std::vector<int> batches;  // Ascending.
  int lanes = 0;

  friend bool operator==(const Sizes&, const Sizes&) = default;
};

struct DeviceMemory {
  std::size_t free = 0;
  std::size_t shared = 0;                          // What all the lanes need once: the weights.
  std::function<std::size_t(int batch)> for_lane;  // What one lane needs for its largest batch.
};

// The largest batch that is worth having, for a detector and for a network that sees small crops.
constexpr int batch_of_frames = 32;
constexpr int batch_of_crops = 128;

// Fills in the sizes that the options leave open, within their budget where that is possible.
// Throws UsageError when the result would not fit in the free memory.
Sizes choose_sizes(const EngineOptions& options, const DeviceMemory& memory,
                   int preferred_batch = batch_of_frames);

// Adds a few sizes that frames with those tiles fill, since padding costs as much as a tile does.
void add_sizes_for_tiles(Sizes& sizes, std::span<const TileGrid> tiles, const InputFormat& input);

// How many lanes to run on the CPU: the `wanted`, or with 0 as many of the `usual` as leave half of
// the free memory. Throws UsageError when they would leave too little for frames.
int choose_cpu_lanes(int wanted, int usual, std::size_t lane_bytes, std::size_t free);

}  // namespace saccade::engine
