#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "result/frame.h"
#include "saccade/detection.h"

namespace saccade {

// For each of a model's labels, the lowest score that is kept. Infinity keeps none.
using ClassThresholds = std::vector<float>;

// Overlapping parts of a picture, which the network sees as well as the whole.
struct TileGrid {
  static constexpr int most_tiles = 31;

  int columns = 1;  // In a source's options, both are 0 for `auto`.
  int rows = 1;

  // How many places in a batch a picture takes.
  int slots() const { return columns * rows > 1 ? columns * rows + 1 : 1; }

  friend bool operator==(const TileGrid&, const TileGrid&) = default;
};

// What a network is asked to look at: a whole frame, or a part of one such as a crop.
struct InferenceRequest {
  Picture picture;  // All its planes lie inside `buffer`.
  std::shared_ptr<const Buffer> buffer;
  // The only part that the network sees. Both it and what is found are in the picture's pixels.
  std::optional<Box> region;
  std::shared_ptr<const ClassThresholds> class_thresholds;  // Null for the model's own.
  TileGrid tiles;
};

}  // namespace saccade
