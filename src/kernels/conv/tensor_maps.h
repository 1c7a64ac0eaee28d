#pragma once

#include <cuda.h>

#include "base/error.h"
#include "kernels/conv/tiling.h"

// Describes the tiled convolution's operands to Hopper's copy engine.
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
CUtensorMap map_weights(const ConvShape& shape, const Tiling& tiling, const void* data);

}  // namespace saccade::kernels
