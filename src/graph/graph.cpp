#include "graph/graph.h"

#include <utility>

namespace saccade::graph {

ValueId Graph::add_value(std::string name, Shape shape, TensorPtr constant) {
  const bool integer = constant && constant->is_integer;
  values.push_back({std::move(name), std::move(shape), std::move(constant), integer});
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Graph::add_node(std::string name, Operation operation, std::vector<ValueId> reads,
                        Shape shape) {
  const ValueId output = add_value(name, std::move(shape));
  nodes.push_back({std::move(name), std::move(operation), std::move(reads), output});
  return output;
}

bool keeps_full_precision(const Graph& graph, const Node& node, std::size_t input) {
  const auto* apply = std::get_if<Apply>(&node.operation);
  return graph.values[node.output].integer || graph.values[node.inputs[input]].integer ||
         (apply != nullptr && std::holds_alternative<GridSample>(apply->routine) && input == 1);
}

double count_flops(const Graph& graph) {
  const auto per_filter = [](const Tensor& weights) {
    return element_count(weights.shape) / weights.shape[0];
  };
  double flops = 0;
  for (const Node& node : graph.nodes) {
    std::int64_t products = 0;
    if (const auto* conv = std::get_if<Conv>(&node.operation)) {
      products = per_filter(*conv->weights);
    } else if (const auto* linear = std::get_if<Linear>(&node.operation)) {
      products = per_filter(*linear->weights);
    } else if (std::holds_alternative<MatMul>(node.operation)) {
      products = graph.shape(node.inputs[0]).back();
    }
    flops += 2.0 * products * element_count(graph.shape(node.output));
  }
  return flops;
}

}  // namespace saccade::graph
