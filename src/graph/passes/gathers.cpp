#include <algorithm>
#include <iterator>
#include <utility>

#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

// Rewrites one gather of whole rows.
class EarlyGather {
 public:
  EarlyGather(Graph& graph, const Wiring& wiring, const Node& gather)
      : graph_(graph),
        wiring_(wiring),
        gather_(gather),
        axis_(std::get<Apply>(gather.operation).input_axes[0][0]),
        rows_(graph.shape(gather.inputs[0])[axis_]),
        chosen_(graph.shape(gather.output)[axis_]) {}

  std::vector<Node> rewrite() {
    const Shape& indices = graph_.shape(gather_.inputs[1]);
    if (chosen_ >= rows_ || indices[axis_] != chosen_ || element_count(indices) != chosen_ ||
        !ends_linear_layers(gather_.inputs[0])) {
      return {gather_};
    }
    chosen_rows(gather_.inputs[0]);
    nodes_.back().output = gather_.output;
    return std::move(nodes_);
  }

 private:
  // Whether the value is a linear layer's, or a function of that, worked out row by row for this
  // gather alone.
  bool ends_linear_layers(ValueId value) const {
    const std::size_t rank = graph_.shape(value).size();
    const auto aligned = [&](ValueId input) { return graph_.shape(input).size() == rank; };
    if (const Node* chain = wiring_.private_writer<Elementwise>(value);
        chain != nullptr && std::ranges::all_of(chain->inputs, aligned)) {
      value = chain->inputs[0];
    }
    return wiring_.private_writer<Linear>(value) != nullptr && std::cmp_less(axis_ + 1, rank);
  }

  ValueId chosen_rows(ValueId value, int depth = 0) {
    constexpr int deepest = 16;
    Shape shape = graph_.shape(value);
    if (shape[axis_] != rows_) {
      return value;
    }
    Node node{gather_.name, gather_.operation, {value, gather_.inputs[1]}};
    if (depth < deepest && ends_linear_layers(value)) {
      node = *wiring_.writer(value);
      for (ValueId& input : node.inputs) {
        input = chosen_rows(input, depth + 1);
      }
    }
    shape[axis_] = chosen_;
    node.output = graph_.add_value(node.name, shape);
    graph_.values[node.output].integer = graph_.values[value].integer;
    nodes_.push_back(std::move(node));
    return nodes_.back().output;
  }

  Graph& graph_;
  const Wiring& wiring_;
  const Node& gather_;
  int axis_;
  std::int64_t rows_;
  std::int64_t chosen_;
  std::vector<Node> nodes_;
};

}  // namespace

void gather_before_layers(Graph& graph) {
  const Wiring wiring(graph);
  std::vector<Node> nodes;
  for (const Node& node : graph.nodes) {
    const auto* apply = std::get_if<Apply>(&node.operation);
    if (apply != nullptr && std::holds_alternative<Gather>(apply->routine)) {
      std::ranges::move(EarlyGather(graph, wiring, node).rewrite(), std::back_inserter(nodes));
    } else {
      nodes.push_back(node);
    }
  }
  graph.nodes = std::move(nodes);
}

}  // namespace saccade::graph
