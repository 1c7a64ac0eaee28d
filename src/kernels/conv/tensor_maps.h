#pragma once

#include <cuda.h>

#include "base/error.h"
#include "kernels/conv/tiling.h"
#include "kernels/layers/attention.h"

// Describes layers' operands to Hopper's copy engine.
namespace saccade::kernels {

// The driver cannot describe the tensor. Nothing has been launched.
class TensorMapError : public Error {
 public:
  using Error::Error;
};

// Coordinates are channel, column, row and sample.
CUtensorMap map_boxes(const ConvShape& shape, const Tiling& tiling, const TileLayout& layout,
                      const void* data);

// Coordinates are the place in a filter, 0, the first filter over 8, and 0.
CUtensorMap map_weights(const ConvShape& shape, int chunk, int filters, const void* data);

// Coordinates are channel, pixel of the batch, 0 and 0.
CUtensorMap map_rows(const ImageShape& image, int chunk, int rows, const void* data);

// For load_windows. Coordinates are channel, column, row and sample.
CUtensorMap map_windows(const ConvShape& shape, int chunk, int rows, const void* data);

// Coordinates are 0, place, head and sample. `sizes` are in that order too.
CUtensorMap map_heads(const Heads& heads, const std::array<int, 4>& sizes, int rows);

}  // namespace saccade::kernels
