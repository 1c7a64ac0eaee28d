#pragma once

#include "engine/cpu/kernels.h"
#include "engine/cpu/task.h"
#include "graph/plan/plan.h"

namespace saccade::engine::cpu {

// Takes any convolution.
Task compile_direct(const graph::ConvStep& step, const Kernels& kernels);

}  // namespace saccade::engine::cpu
