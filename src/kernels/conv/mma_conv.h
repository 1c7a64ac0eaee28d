#pragma once

#include "kernels/conv/mma_tiling.h"

// A convolution on the tensor cores of any GPU from Turing on, with its epilogue.
namespace saccade::kernels {

void launch_mma_conv(const ConvShape& shape, const Tiling& tiling, const TileLayout& layout,
                     const MmaCard& card, const ConvData& data, gpu::StreamView stream);

}  // namespace saccade::kernels
