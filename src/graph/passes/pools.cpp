#include <map>
#include <utility>

#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

Window centred(int radius) {
  const int size = 2 * radius + 1;
  return {.size = {size, size}, .pad_before = {radius, radius}, .pad_after = {radius, radius}};
}

// Whether a Blend's table gives each place the mean of the next two, up to the axis's end.
bool averages_pairs(const Value& table, std::int64_t length) {
  return table.constant && table.shape.back() == 4 &&
         table.constant->reals == averaging_taps(2, 2, length / 2);
}

bool averages_blocks(const Graph& graph, const Node& node) {
  const auto& apply = std::get<Apply>(node.operation);
  const Shape& shape = graph.shape(node.inputs[0]);
  return std::holds_alternative<Blend>(apply.routine) && apply.input_axes[0] == std::vector{2, 3} &&
         averages_pairs(graph.values[node.inputs[1]], shape[2]) &&
         averages_pairs(graph.values[node.inputs[2]], shape[3]);
}

}  // namespace

std::vector<float> averaging_taps(int size, int stride, std::int64_t count) {
  std::vector<float> taps;
  for (std::int64_t place = 0; place < count; ++place) {
    for (int tap = 0; tap < size; ++tap) {
      taps.insert(taps.end(), {static_cast<float>(place * stride + tap), 1.0F / size});
    }
  }
  return taps;
}

void fuse_average_pools(Graph& graph) {
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    auto* conv = std::get_if<Conv>(&node.operation);
    const Node* pool = wiring.private_writer<Apply>(node.inputs[0]);
    if (conv == nullptr || conv->window != Window{} || pool == nullptr ||
        !averages_blocks(graph, *pool)) {
      continue;
    }
    const Shape& shape = conv->weights->shape;
    auto weights = std::make_shared<Tensor>(Tensor{{shape[0], shape[1], 2, 2}});
    for (const float weight : conv->weights->reals) {
      weights->reals.insert(weights->reals.end(), 4, weight / 4);
    }
    conv->weights = std::move(weights);
    conv->window = {.size = {2, 2}, .stride = {2, 2}};
    node.inputs[0] = pool->inputs[0];
  }
}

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
