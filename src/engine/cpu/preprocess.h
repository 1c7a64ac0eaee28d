#pragma once

#include "compute/sampling.h"
#include "graph/plan/plan.h"

namespace saccade::engine::cpu {

// Writes one sample of the input, laid out as `layout` describes, from a picture in host memory.
void preprocess(const FrameSlot& slot, const InputFormat& format, const graph::ImageInput& layout,
                float* image);

}  // namespace saccade::engine::cpu
