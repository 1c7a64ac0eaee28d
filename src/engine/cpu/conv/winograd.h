#pragma once

#include "engine/cpu/kernels.h"
#include "engine/cpu/task.h"
#include "graph/plan/plan.h"

namespace saccade::engine::cpu {

// Whether it is a plain 3x3 layer with enough work to repay the transforms.
bool suits_winograd(const graph::ConvStep& step);

// A quarter of the multiplications, for four times the weights.
Task compile_winograd(const graph::ConvStep& step, const Kernels& kernels);

}  // namespace saccade::engine::cpu
