#pragma once

#include "engine/cpu/task.h"
#include "graph/plan/plan.h"

namespace saccade::engine::cpu {

// The output may be the very same view as an input, if there are links.
Task compile_chain(const graph::ChainStep& step);

Task compile_splice(const graph::SpliceStep& step);

// With vector instructions. The two ranges may not overlap.
void exponentials(const float* values, float* results, int count);

}  // namespace saccade::engine::cpu
