#pragma once

#include "engine/cpu/task.h"
#include "graph/plan/plan.h"

namespace saccade::engine::cpu {

// Whether the step is an Expect over few enough values for run_expectation.
bool is_short_expectation(const graph::RoutineStep& step);

// As graph::run_routine, but on many positions at once, with vector instructions.
void run_expectation(const graph::RoutineStep& step, const Bindings& bindings, std::int64_t first,
                     std::int64_t last);

}  // namespace saccade::engine::cpu
