#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

// A part of a value that keeps its last axis whole.
struct Rows {
  Shape starts;
  Shape steps;
  Shape counts;  // Along each axis but the last.

  friend bool operator==(const Rows&, const Rows&) = default;

  Shape shape_in(const Shape& whole) const {
    Shape shape = counts;
    shape.push_back(whole.back());
    return shape;
  }
};

// Finds the layers of which only some rows are read.
class Demand {
 public:
  explicit Demand(const Graph& graph) : readers_(count_readers(graph)) {
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      if (const std::optional<Rows> rows = rows_read(graph, *node)) {
        std::ranges::for_each(node->inputs, [&](ValueId input) { asked_[input].push_back(*rows); });
      }
    }
  }

  // Null unless the value's layer need compute no more than these.
  const Rows* rows_of(ValueId value) const {
    const auto found = narrowed_.find(value);
    return found != narrowed_.end() ? &found->second : nullptr;
  }

 private:
  std::optional<Rows> rows_read(const Graph& graph, const Node& node) {
    const Shape& shape = graph.shape(node.output);
    if (const auto* slice = std::get_if<Slice>(&node.operation)) {
      const bool takes_rows = !shape.empty() && slice->steps.back() == 1 &&
                              shape.back() == graph.shape(node.inputs[0]).back();
      return takes_rows ? std::optional(
                              Rows{slice->starts, slice->steps, {shape.begin(), shape.end() - 1}})
                        : std::nullopt;
    }
    const std::vector<Rows>& asked = asked_[node.output];
    const auto is_like_output = [&](ValueId input) {
      return graph.shape(input) == shape && !graph.values[input].constant;
    };
    const bool works_on_rows = std::holds_alternative<Linear>(node.operation) ||
                               std::holds_alternative<LayerNorm>(node.operation) ||
                               (std::holds_alternative<Elementwise>(node.operation) &&
                                std::ranges::all_of(node.inputs, is_like_output));
    if (!works_on_rows || asked.empty() ||
        std::ranges::count(asked, asked[0]) != readers_[node.output]) {
      return std::nullopt;
    }
    return narrowed_[node.output] = asked[0];
  }

  std::vector<int> readers_;
  std::map<ValueId, std::vector<Rows>> asked_;
  std::map<ValueId, Rows> narrowed_;
};

}  // namespace

void slice_before_layers(Graph& graph) {
  const Demand demand(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (const Rows* rows = demand.rows_of(node.output)) {
      for (ValueId& input : node.inputs) {
        if (demand.rows_of(input) == nullptr) {
          const Value whole = graph.values[input];
          input = graph.add_node(node.name, Slice{rows->starts, rows->steps}, {input},
                                 rows->shape_in(whole.shape));
          graph.values[input].integer = whole.integer;
        }
      }
      graph.values[node.output].shape = rows->shape_in(graph.shape(node.output));
    } else if (demand.rows_of(node.inputs[0]) != nullptr) {
      node.operation = Reshape{};
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace saccade::graph
