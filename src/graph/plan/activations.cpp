#include "graph/plan/activations.h"

#include <optional>
#include <span>

#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

Epilogue* epilogue_of(Operation& operation) {
  if (auto* conv = std::get_if<Conv>(&operation)) {
    return &conv->epilogue;
  }
  auto* linear = std::get_if<Linear>(&operation);
  return linear != nullptr ? &linear->epilogue : nullptr;
}

// Exporters leave factors after an activation that cancel each other.
std::span<const Link> without_cancelling_factors(std::span<const Link> links) {
  double product = 1;
  for (const Link& link : links) {
    if (!is_factor(link)) {
      return links;
    }
    product *= link.function == Function::multiply ? link.scalar : 1.0 / link.scalar;
  }
  return std::abs(product - 1) < 1e-6 ? links.first(0) : links;
}

// The one activation that does what `before` and then all these links do.
std::optional<Link> as_activation(Function before, std::span<const Link> links) {
  if (links.empty()) {
    return std::nullopt;
  }
  const Link& first = links[0];
  if (before == Function::identity &&
      (first == Link{Function::relu} || first == Link{Function::maximum, -1, 0})) {
    return as_activation(Function::relu, links.subspan(1));
  }
  if (first.input >= 0 || !without_cancelling_factors(links.subspan(1)).empty()) {
    return std::nullopt;
  }
  if (before == Function::relu && first.function == Function::minimum && first.scalar > 0) {
    return Link{Function::clipped_relu, -1, first.scalar};
  }
  const bool is_gate = first.function == Function::gelu || first.function == Function::hard_swish;
  return before == Function::identity && is_gate ? std::optional(first) : std::nullopt;
}

}  // namespace

void fuse_gpu_activations(Graph& graph) {
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    const auto* chain = std::get_if<Elementwise>(&node.operation);
    Node* layer = wiring.writer(node.inputs[0]);
    Epilogue* epilogue = layer != nullptr ? epilogue_of(layer->operation) : nullptr;
    if (chain == nullptr || epilogue == nullptr || wiring.readers(layer->output) > 1 ||
        epilogue->residual != Residual::none ||
        graph.shape(layer->output) != graph.shape(node.output)) {
      continue;
    }
    if (const std::optional<Link> activation = as_activation(epilogue->activation, chain->links)) {
      epilogue->activation = activation->function;
      epilogue->slope = activation->scalar;
      node = {layer->name, layer->operation, layer->inputs, node.output};
    }
  }
  prune(graph);
}

}  // namespace saccade::graph
