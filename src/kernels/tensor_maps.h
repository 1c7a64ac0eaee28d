#pragma once

#include <cuda.h>

#include "kernels/tiling.h"

// Describes the tiled convolution's operands to Hopper's copy engine.
namespace saccade::kernels {

// Coordinates are channel, column, row and sample.
CUtensorMap map_boxes(const ConvShape& shape, const Tiling& tiling, const TileLayout& layout,
                      const void* data);

// Coordinates are the place in a filter, 0, the first filter over 8, and 0.
CUtensorMap map_weights(const ConvShape& shape, const Tiling& tiling, const void* data);

}  // namespace saccade::kernels
