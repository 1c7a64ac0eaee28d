#include <map>

#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

Window centred(int radius) {
  const int size = 2 * radius + 1;
  return {.size = {size, size}, .pad_before = {radius, radius}, .pad_after = {radius, radius}};
}

}  // namespace

void cascade_pools(Graph& graph) {
  // For each input, the results so far by their radius. Radii add up when pools follow each other.
  std::map<ValueId, std::map<int, ValueId>> pooled;
  for (Node& node : graph.nodes) {
    auto* pool = std::get_if<MaxPool>(&node.operation);
    if (pool == nullptr || pool->window != centred(pool->window.pad_before[0])) {
      continue;
    }
    const int radius = pool->window.pad_before[0];
    std::map<int, ValueId>& earlier = pooled[node.inputs[0]];
    const auto own = earlier.emplace(radius, node.output).first;
    if (own != earlier.begin()) {
      const auto [smaller_radius, smaller] = *std::prev(own);
      pool->window = centred(radius - smaller_radius);
      node.inputs[0] = smaller;
    }
  }
}

}  // namespace saccade::graph
