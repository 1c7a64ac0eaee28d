#include "graph/plan/separable.h"

#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

const Conv* plain_conv(const Node& node) {
  const auto* conv = std::get_if<Conv>(&node.operation);
  return conv != nullptr && conv->epilogue.residual == Residual::none ? conv : nullptr;
}

bool is_thin_depthwise(const Conv* conv) {
  return conv != nullptr && conv->groups <= max_separable_channels &&
         conv->weights->shape == Shape{conv->groups, 1, 3, 3};
}

bool is_thin_pointwise(const Conv* conv) {
  return conv != nullptr && conv->groups == 1 && conv->window == Window{} &&
         conv->weights->shape[0] <= max_separable_filters;
}

}  // namespace

std::map<ValueId, const Node*> find_separable_layers(const Graph& graph) {
  const std::vector<int> readers = count_readers(graph);
  std::map<ValueId, const Node*> candidates;
  std::map<ValueId, const Node*> found;
  for (const Node& node : graph.nodes) {
    if (is_thin_depthwise(plain_conv(node)) && readers[node.output] == 1) {
      candidates[node.output] = &node;
    } else if (is_thin_pointwise(plain_conv(node))) {
      found.insert(candidates.extract(node.inputs[0]));
    }
  }
  return found;
}

}  // namespace saccade::graph
