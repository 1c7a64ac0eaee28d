#pragma once

#include <map>
#include <set>

#include "graph/plan/placement.h"

namespace saccade::graph {

// softmax(scale * queries x keys + bias) x values, for several heads.
struct Attention {
  ValueId queries = no_value;
  ValueId keys = no_value;  // A column for each.
  ValueId values = no_value;
  bool turned = false;  // Whether the values and the result have a column for each place too.
  float scale = 1;
  TensorPtr bias;  // Null, or a number for each score.
};

struct Attentions {
  std::map<ValueId, Attention> by_result;
  std::set<ValueId> inner;  // What they make on the way, which is never stored.
};

// Those in FP16 whose widths the fused kernel takes.
Attentions find_attentions(const Graph& graph, const Placement& placement);

}  // namespace saccade::graph
