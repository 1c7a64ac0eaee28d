#include <cmath>
#include <utility>

#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

bool does_only(const Node* node, const Link& link) {
  const auto* elementwise = node != nullptr ? std::get_if<Elementwise>(&node->operation) : nullptr;
  return elementwise != nullptr && elementwise->links == std::vector{link};
}

bool only_shrinks(const Node& node) {
  const auto* chain = std::get_if<Elementwise>(&node.operation);
  if (chain == nullptr || chain->links.size() != 1 || chain->links[0].input >= 0) {
    return false;
  }
  const Link& link = chain->links[0];
  return (link.function == Function::multiply && std::abs(link.scalar) < 1) ||
         (link.function == Function::divide && std::abs(link.scalar) > 1);
}

}  // namespace

void scale_before_products(Graph& graph) {
  const Wiring wiring(graph);
  std::vector<Node> nodes;
  for (const Node& node : graph.nodes) {
    const Node* product = wiring.private_writer<MatMul>(node.inputs[0]);
    if (product == nullptr || !only_shrinks(node) ||
        graph.shape(product->output) != graph.shape(node.output) ||
        element_count(graph.shape(product->inputs[0])) >= element_count(graph.shape(node.output))) {
      nodes.push_back(node);
      continue;
    }
    const ValueId scaled = graph.add_value(node.name, graph.shape(product->inputs[0]));
    nodes.push_back({node.name, node.operation, {product->inputs[0]}, scaled});
    nodes.push_back({product->name, MatMul{}, {scaled, product->inputs[1]}, node.output});
  }
  graph.nodes = std::move(nodes);
}

void recognise_silu(Graph& graph) {
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    if (!does_only(&node, {Function::multiply, 1})) {
      continue;
    }
    for (const std::size_t side : {0, 1}) {
      const ValueId data = node.inputs[side];
      const Node* gate = wiring.writer(node.inputs[1 - side]);
      if (does_only(gate, {Function::sigmoid}) && gate->inputs[0] == data) {
        node = {node.name, Elementwise{{{Function::silu}}}, {data}, node.output};
        break;
      }
    }
  }
}

void sink_functions_below_slices(Graph& graph) {
  const Wiring wiring(graph);
  std::vector<int> slices(graph.values.size());
  for (const Node& node : graph.nodes) {
    slices[node.inputs[0]] += std::holds_alternative<Slice>(node.operation) ? 1 : 0;
  }
  // Sinking makes a step for each part, which pays only where one joins a chain or saves a copy.
  std::vector<bool> pays(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      const Node* part = wiring.writer(input);
      if (part != nullptr && (std::holds_alternative<Elementwise>(node.operation) ||
                              std::holds_alternative<Concat>(node.operation))) {
        pays[part->inputs[0]] = true;
      }
    }
  }
  std::vector<Node> nodes;
  for (const Node& node : graph.nodes) {
    const ValueId whole = node.inputs[0];
    const Node* function = wiring.writer(whole);
    if (function == nullptr || !std::holds_alternative<Elementwise>(function->operation) ||
        slices[whole] != wiring.readers(whole) || !pays[whole] || function->inputs.size() != 1 ||
        graph.shape(function->inputs[0]) != graph.shape(whole)) {
      nodes.push_back(node);
      continue;
    }
    const ValueId part = graph.add_value(node.name, graph.shape(node.output));
    graph.values[part].integer = graph.values[function->inputs[0]].integer;
    nodes.push_back({node.name, node.operation, function->inputs, part});
    nodes.push_back({function->name, function->operation, {part}, node.output});
  }
  graph.nodes = std::move(nodes);
}

void merge_chains(Graph& graph) {
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    auto* later = std::get_if<Elementwise>(&node.operation);
    const Node* writer = wiring.private_writer<Elementwise>(node.inputs[0]);
    if (later == nullptr || writer == nullptr) {
      continue;
    }
    std::vector<Link> links = std::get<Elementwise>(writer->operation).links;
    std::vector<ValueId> inputs = writer->inputs;
    for (Link link : later->links) {
      if (link.input >= 0) {
        inputs.push_back(node.inputs[link.input]);
        link.input = static_cast<int>(inputs.size() - 1);
      }
      links.push_back(link);
    }
    if (links.size() <= max_chain_links && inputs.size() <= max_chain_inputs) {
      later->links = std::move(links);
      node.inputs = std::move(inputs);
    }
  }
}

}  // namespace saccade::graph
