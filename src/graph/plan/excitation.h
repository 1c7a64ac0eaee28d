#pragma once

#include <map>
#include <set>

#include "graph/plan/placement.h"

namespace saccade::graph {

// A squeeze-and-excitation block: a picture times a gate for each channel, made from their means.
struct Excitation {
  ValueId picture = no_value;
  Conv squeeze;
  Conv expand;
  std::vector<Link> gate;
};

struct Excitations {
  std::map<ValueId, Excitation> by_result;
  std::set<ValueId> inner;  // What they make on the way, which is never stored.
};

// Those between FP16 pictures.
Excitations find_excitations(const Graph& graph, const Placement& placement);

}  // namespace saccade::graph
