#include <algorithm>
#include <optional>
#include <utility>

#include "graph/passes/columns.h"
#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

// A layer with one filter, which only sums an axis with weights.
struct WeightedSum {
  TensorPtr weights;
  TensorPtr bias;
  int axis = 0;
};

std::optional<WeightedSum> as_weighted_sum(const Graph& graph, const Node& node) {
  const auto* conv = std::get_if<Conv>(&node.operation);
  const auto* linear = std::get_if<Linear>(&node.operation);
  if (conv != nullptr && conv->window == Window{} && conv->epilogue == Epilogue{} &&
      conv->weights->shape[0] == 1) {
    return WeightedSum{conv->weights, conv->bias, 1};
  }
  if (linear != nullptr && linear->epilogue == Epilogue{} && linear->weights->shape[0] == 1) {
    const auto rank = static_cast<int>(graph.shape(node.output).size());
    return WeightedSum{linear->weights, linear->bias, rank - 1};
  }
  return std::nullopt;
}

// The softmax that made this axis of the value, if nothing else reads its result.
Node* softmax_behind(const Graph& graph, const Wiring& wiring, ValueId value, int axis) {
  for (std::optional<int> place = axis; place;) {
    if (const Node* transpose = wiring.private_writer<Transpose>(value)) {
      place = std::get<Transpose>(transpose->operation).permutation[*place];
      value = transpose->inputs[0];
    } else if (const Node* reshape = wiring.private_writer<Reshape>(value)) {
      place = kept_axis(graph.shape(value), *place, graph.shape(reshape->inputs[0]));
      value = reshape->inputs[0];
    } else {
      const bool last = *place + 1 == std::ssize(graph.shape(value));
      return last ? wiring.private_writer<Softmax>(value) : nullptr;
    }
  }
  return nullptr;
}

// Shares add up to one, so the bias can join each weight.
TensorPtr outcomes_of(const WeightedSum& sum, std::size_t rank) {
  auto outcomes = std::make_shared<Tensor>(Tensor{Shape(rank, 1), sum.weights->reals});
  outcomes->shape[sum.axis] = std::ssize(outcomes->reals);
  for (float& outcome : outcomes->reals) {
    outcome += sum.bias->reals[0];
  }
  return outcomes;
}

// Whether the node does arithmetic that reads its data anyway, in whatever layout.
bool computes(const Node& node) {
  const auto* apply = std::get_if<Apply>(&node.operation);
  return (std::holds_alternative<Elementwise>(node.operation) && node.inputs.size() == 1) ||
         (apply != nullptr && std::holds_alternative<Expect>(apply->routine));
}

// Where an axis of the node's data lies in its output, if the node could as well work on each
// stretch of that axis alone.
std::optional<int> independent_axis(const Graph& graph, const Node& node, int axis) {
  const Shape& from = graph.shape(node.inputs[0]);
  const Shape& to = graph.shape(node.output);
  if (std::holds_alternative<Reshape>(node.operation)) {
    return kept_axis(from, axis, to);
  }
  if (const auto* transpose = std::get_if<Transpose>(&node.operation)) {
    const std::vector<int>& order = transpose->permutation;
    return static_cast<int>(std::ranges::find(order, axis) - order.begin());
  }
  const auto* slice = std::get_if<Slice>(&node.operation);
  const bool along = slice != nullptr ? slice->steps[axis] == 1 : computes(node);
  return along && from.size() == to.size() && from[axis] == to[axis] && from[axis] > 1
             ? std::optional(axis)
             : std::nullopt;
}

class PartWiseRewrite {
 public:
  explicit PartWiseRewrite(Graph& graph)
      : graph_(graph), wiring_(graph), readers_(graph.values.size()), joined_(graph.values.size()) {
    for (const Node& node : graph.nodes) {
      for (const ValueId input : node.inputs) {
        readers_[input].push_back(&node);
      }
    }
  }

  std::vector<Node> rewrite() {
    for (const Node& node : graph_.nodes) {
      const auto* concat = std::get_if<Concat>(&node.operation);
      if (const std::optional<Parts>& whole = joined_[node.inputs[0]]) {
        apply_to_parts(node, *whole);
      } else if (concat != nullptr && joins_views(node) &&
                 is_only_computed_with(node.output, concat->axis)) {
        joined_[node.output] = Parts{node.inputs, concat->axis};
      } else {
        nodes_.push_back(node);
      }
    }
    return std::move(nodes_);
  }

 private:
  struct Parts {
    std::vector<ValueId> values;
    int axis = 0;
  };

  // Layers write straight into a concatenation, but seldom through a view.
  bool joins_views(const Node& concat) const {
    return std::ranges::all_of(concat.inputs, [&](ValueId part) {
      return wiring_.private_writer<Reshape>(part) != nullptr ||
             wiring_.private_writer<Transpose>(part) != nullptr;
    });
  }

  // Whether every way on from the value leads through views alone to arithmetic on its parts.
  bool is_only_computed_with(ValueId value, int axis, int views_left = 8) const {
    const auto leads_there = [&](const Node* reader) {
      const std::optional<int> place =
          reader->inputs[0] == value ? independent_axis(graph_, *reader, axis) : std::nullopt;
      return place &&
             (computes(*reader) || is_only_computed_with(reader->output, *place, views_left - 1));
    };
    return views_left > 0 && std::ranges::count(graph_.outputs, value) == 0 &&
           std::ranges::all_of(readers_[value], leads_there);
  }

  void apply_to_parts(const Node& node, const Parts& whole) {
    Parts results{{}, independent_axis(graph_, node, whole.axis).value()};
    for (const ValueId part : whole.values) {
      Shape shape = graph_.shape(node.output);
      shape[results.axis] = graph_.shape(part)[whole.axis];
      Node copy = node;
      copy.inputs[0] = part;
      copy.output = graph_.add_value(node.name, shape);
      graph_.values[copy.output].integer = graph_.values[node.output].integer;
      results.values.push_back(copy.output);
      nodes_.push_back(std::move(copy));
    }
    if (computes(node)) {
      nodes_.push_back({node.name, Concat{results.axis}, results.values, node.output});
    } else {
      joined_[node.output] = std::move(results);
    }
  }

  Graph& graph_;
  Wiring wiring_;
  std::vector<std::vector<const Node*>> readers_;
  std::vector<std::optional<Parts>> joined_;  // For values that are no longer made whole.
  std::vector<Node> nodes_;
};

}  // namespace

void fuse_expectations(Graph& graph) {
  const Wiring wiring(graph);
  for (Node& node : graph.nodes) {
    const std::optional<WeightedSum> sum = as_weighted_sum(graph, node);
    Node* softmax = sum ? softmax_behind(graph, wiring, node.inputs[0], sum->axis) : nullptr;
    if (!sum || softmax == nullptr) {
      continue;
    }
    const TensorPtr outcomes = outcomes_of(*sum, graph.shape(node.output).size());
    softmax->operation = Reshape{};
    node.operation = Apply{Expect{}, {{sum->axis}, {sum->axis}}, {}};
    node.inputs.push_back(graph.add_value(node.name, outcomes->shape, outcomes));
  }
}

void compute_before_concats(Graph& graph) {
  graph.nodes = PartWiseRewrite(graph).rewrite();
}

}  // namespace saccade::graph
