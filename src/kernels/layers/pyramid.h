#pragma once

#include "kernels/layers/windows.h"

namespace saccade::kernels {

// Pools `levels` times, each from the result before, with a centred window and a stride of 1. The
// output has each level's channels in turn.
void launch_pool_pyramid(const Window& window, int levels, const ImageShape& input_shape,
                         const void* input, int output_pitch, void* output, gpu::StreamView stream);

}  // namespace saccade::kernels
