#include "model/box_scale.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace saccade::model {
namespace {

constexpr float unbounded = std::numeric_limits<float>::infinity();

float largest(std::span<const float> numbers, bool inverted = false) {
  float bound = 0;
  for (const float number : numbers) {
    bound = std::max(bound, std::abs(inverted ? 1 / number : number));
  }
  return bound;
}

// Of anchors that go through anything but sums and constant factors, nothing is known.
float reach_after(const graph::Graph& graph, const graph::Node& node,
                  const graph::Elementwise& chain, std::span<const float> reaches) {
  const auto of_input = [&](int input) {
    const graph::TensorPtr& constant = graph.values[node.inputs[input]].constant;
    return constant ? largest(constant->reals) : reaches[node.inputs[input]];
  };
  float reach = of_input(0);
  for (const Link& link : chain.links) {
    const graph::Tensor* constant =
        link.input < 0 ? nullptr : graph.values[node.inputs[link.input]].constant.get();
    const std::span<const float> numbers =
        constant != nullptr ? std::span<const float>(constant->reals) : std::span(&link.scalar, 1);
    const float operand = link.input < 0 ? std::abs(link.scalar) : of_input(link.input);
    const Function function = link.function;
    if (function == Function::add || function == Function::subtract ||
        function == Function::subtract_from) {
      reach += operand;
    } else if ((function == Function::multiply || function == Function::divide) &&
               (link.input < 0 || constant != nullptr)) {
      reach *= reach > 0 ? largest(numbers, function == Function::divide) : 0;
    } else if (function == Function::sigmoid) {
      reach = 0;
    } else if (reach > 0 || (link.input >= 0 && operand > 0)) {
      reach = unbounded;
    }
  }
  return reach;
}

}  // namespace

float reach_of_anchors(const graph::Graph& graph, graph::ValueId table) {
  std::vector<float> reaches(graph.values.size());
  for (const graph::Node& node : graph.nodes) {
    const graph::Operation& operation = node.operation;
    if (const auto* chain = std::get_if<graph::Elementwise>(&operation)) {
      reaches[node.output] = reach_after(graph, node, *chain, reaches);
    } else if (!std::holds_alternative<graph::Conv>(operation) &&
               !std::holds_alternative<graph::Linear>(operation) &&
               !std::holds_alternative<graph::MatMul>(operation) &&
               !std::holds_alternative<graph::Softmax>(operation)) {
      for (const graph::ValueId input : node.inputs) {
        reaches[node.output] = std::max(reaches[node.output], reaches[input]);
      }
    }
  }
  return reaches[table];
}

}  // namespace saccade::model
