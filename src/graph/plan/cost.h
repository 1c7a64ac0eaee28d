#pragma once

#include <string>
#include <vector>

#include "graph/plan/plan.h"

namespace saccade::graph {

// The least that a step has to do, for the whole batch.
struct Cost {
  std::string name;                // The step's.
  std::string kind;                // Such as "conv" or "softmax".
  std::string size;                // Such as "3x3/2 16>32 @160x160".
  double flops = 0;                // As count_flops counts them.
  double bytes = 0;                // Of the inputs, the weights and the output, each once.
  Element element = Element::f32;  // Of its output.
};

// For each step after those that feed the plan.
std::vector<Cost> count_costs(const Plan& plan);

}  // namespace saccade::graph
