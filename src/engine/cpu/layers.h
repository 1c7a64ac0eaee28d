#pragma once

#include "engine/cpu/task.h"
#include "graph/plan/plan.h"

// The steps that are neither convolutions nor chains.
namespace saccade::engine::cpu {

void run_layer(const graph::MaxPoolStep& step, const Bindings& bindings);
void run_layer(const graph::MatMulStep& step, const Bindings& bindings);
void run_layer(const graph::SoftmaxStep& step, const Bindings& bindings);
void run_layer(const graph::LayerNormStep& step, const Bindings& bindings);
void run_layer(const graph::RoutineStep& step, const Bindings& bindings);

}  // namespace saccade::engine::cpu
