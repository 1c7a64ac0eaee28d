#pragma once

#include "gpu/cuda_owners.h"

namespace saccade::kernels {

// No later kernel starts before the earlier ones have ended, even one that asks to start early.
void launch_fence(gpu::StreamView stream);

}  // namespace saccade::kernels
