#pragma once

#include "kernels/conv/tiling.h"

// A convolution on Hopper's tensor cores, with its epilogue.
namespace saccade::kernels {

// Whether this program has the kernel's code for the current card.
bool has_tiled_conv();

void launch_tiled_conv(const ConvShape& shape, const Tiling& tiling, const TileLayout& layout,
                       const ConvData& data, gpu::StreamView stream);

}  // namespace saccade::kernels
