#include <algorithm>
#include <optional>

#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

template <typename Kind>
const Kind* routine_of(const Node* node) {
  const auto* apply = node != nullptr ? std::get_if<Apply>(&node->operation) : nullptr;
  return apply != nullptr ? std::get_if<Kind>(&apply->routine) : nullptr;
}

ValueId before_reshapes(const Wiring& wiring, ValueId value) {
  while (const Node* reshape = wiring.private_writer<Reshape>(value)) {
    value = reshape->inputs[0];
  }
  return value;
}

// The samplings that lie side by side in a value of [heads, channels, queries, points].
std::vector<const Node*> find_samplings(const Graph& graph, const Wiring& wiring, ValueId value) {
  const Shape& shape = graph.shape(value);
  const auto alike = [&](const Shape& other) {
    return other.size() >= 4 && std::equal(shape.begin(), shape.begin() + 3, other.begin());
  };
  std::vector<ValueId> parts{before_reshapes(wiring, value)};
  if (const Node* concat = wiring.private_writer<Concat>(parts[0])) {
    if (std::get<Concat>(concat->operation).axis != 3 || !alike(graph.shape(parts[0]))) {
      return {};
    }
    parts = concat->inputs;
  }
  std::vector<const Node*> samplings;
  for (const ValueId part : parts) {
    const Node* node = wiring.private_writer<Apply>(before_reshapes(wiring, part));
    const GridSample* sample = routine_of<GridSample>(node);
    if (sample == nullptr || sample->weighted || !alike(graph.shape(node->output))) {
      return {};
    }
    samplings.push_back(node);
  }
  return samplings;
}

// The nodes that do what this one does, if it ends a weighted sum of samples.
std::vector<Node> as_weighted_samples(Graph& graph, const Wiring& wiring, const Node& node) {
  const Reduce* reduce = routine_of<Reduce>(&node);
  const Node* product = wiring.private_writer<Elementwise>(node.inputs[0]);
  const Shape result = graph.shape(node.output);
  if (reduce == nullptr || reduce->kind != Reduce::Kind::sum || result.size() != 4 ||
      std::get<Apply>(node.operation).input_axes[0][0] != 3 || product == nullptr ||
      std::get<Elementwise>(product->operation).links != std::vector{Link{Function::multiply, 1}} ||
      graph.shape(product->inputs[0]) != graph.shape(product->output)) {
    return {node};
  }
  const ValueId weights = product->inputs[1];
  Shape shape = graph.shape(product->output);
  shape[1] = 1;
  const std::vector<const Node*> samplings = find_samplings(graph, wiring, product->inputs[0]);
  if (graph.shape(weights) != shape || samplings.empty()) {
    return {node};
  }
  std::vector<Node> nodes;
  const auto add = [&](Operation operation, std::vector<ValueId> inputs, const Shape& sizes) {
    nodes.push_back(
        {node.name, std::move(operation), std::move(inputs), graph.add_value(node.name, sizes)});
    return nodes.back().output;
  };
  ValueId sum = no_value;
  std::int64_t first = 0;
  for (const Node* sampling : samplings) {
    shape[3] = graph.shape(sampling->output)[3];
    const ValueId part = add(Slice{{0, 0, 0, first}, {1, 1, 1, 1}}, {weights}, shape);
    first += shape[3];
    GridSample sample = *routine_of<GridSample>(sampling);
    sample.weighted = true;
    const ValueId level = add(Apply{sample, {{1, 2, 3}, {4, 3}, {3}}, {1}},
                              {sampling->inputs[0], sampling->inputs[1], part}, result);
    sum = sum == no_value ? level : add(Elementwise{{{Function::add, 1}}}, {sum, level}, result);
  }
  nodes.back().output = node.output;
  return nodes;
}

}  // namespace

void fuse_deformable_attention(Graph& graph) {
  const Wiring wiring(graph);
  std::vector<Node> nodes;
  for (const Node& node : graph.nodes) {
    std::ranges::move(as_weighted_samples(graph, wiring, node), std::back_inserter(nodes));
  }
  graph.nodes = std::move(nodes);
}

void skip_expanded_indices(Graph& graph) {
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    while (routine_of<Gather>(&node) != nullptr) {
      const Node* writer = wiring.writer(node.inputs[1]);
      const auto* copy = writer != nullptr ? std::get_if<Elementwise>(&writer->operation) : nullptr;
      if (copy == nullptr || !copy->links.empty() ||
          graph.shape(writer->inputs[0]).size() != graph.shape(writer->output).size()) {
        break;
      }
      node.inputs[1] = writer->inputs[0];
    }
  }
}

}  // namespace saccade::graph
