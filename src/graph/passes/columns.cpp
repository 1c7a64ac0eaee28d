#include "graph/passes/columns.h"

#include <algorithm>
#include <utility>

#include "graph/passes/passes.h"

namespace saccade::graph {
namespace {

struct Columns {
  int axis = 0;
  std::int64_t first = 0;
  std::int64_t count = 0;
  bool only_best = false;
};

// The columns themselves, or else their largest and its place.
using Taken = std::vector<ValueId>;

// Takes columns from as far up the graph as it can, and repeats the nodes below on them alone.
class ColumnTaker {
 public:
  explicit ColumnTaker(Graph& graph) : graph_(graph), writers_(graph.values.size()) {
    for (const Node& node : graph.nodes) {
      writers_[node.output] = node;
    }
  }

  Taken take(ValueId value, const Columns& columns) {
    if (!columns.only_best && columns.count == graph_.shape(value)[columns.axis]) {
      return {value};
    }
    if (const std::optional<Node>& node = writers_[value]) {
      const auto through_it = [&](const auto& operation) {
        return through(operation, *node, columns);
      };
      if (Taken taken = std::visit(through_it, node->operation); !taken.empty()) {
        return taken;
      }
    }
    return take_here(value, columns);
  }

 private:
  Shape with_length(ValueId like, int axis, std::int64_t length) const {
    Shape shape = graph_.shape(like);
    shape[axis] = length;
    return shape;
  }

  ValueId slice(ValueId value, int axis, std::int64_t first, std::int64_t count) {
    const std::size_t rank = graph_.shape(value).size();
    Slice part{Shape(rank, 0), Shape(rank, 1)};
    part.starts[axis] = first;
    return graph_.add_node("columns", part, {value}, with_length(value, axis, count));
  }

  Taken take_here(ValueId value, const Columns& columns) {
    const int axis = columns.axis;
    const ValueId part = slice(value, axis, columns.first, columns.count);
    if (!columns.only_best) {
      return {part};
    }
    const ValueId best = graph_.add_node("best column", Apply{Best{}, {{axis}}, {axis}}, {part},
                                         with_length(part, axis, 2));
    return {slice(best, axis, 0, 1), slice(best, axis, 1, 1)};
  }

  ValueId repeat(const Node& node, Operation operation, std::vector<ValueId> inputs,
                 const Columns& columns) {
    const Shape shape =
        with_length(node.output, columns.axis, columns.only_best ? 1 : columns.count);
    return graph_.add_node(node.name, std::move(operation), std::move(inputs), shape);
  }

  Taken through_view(const Node& node, const Operation& view, const Columns& columns, int axis,
                     std::int64_t shift = 0) {
    Taken taken =
        take(node.inputs[0], {axis, columns.first + shift, columns.count, columns.only_best});
    for (ValueId& value : taken) {
      value = repeat(node, view, {value}, columns);
    }
    return taken;
  }

  // These give nothing where the columns cannot be taken any earlier.

  static Taken through(const auto& /*other*/, const Node& /*node*/, const Columns& /*columns*/) {
    return {};
  }

  Taken through(const Reshape& reshape, const Node& node, const Columns& columns) {
    const std::optional<int> axis =
        kept_axis(graph_.shape(node.output), columns.axis, graph_.shape(node.inputs[0]));
    return axis ? through_view(node, reshape, columns, *axis) : Taken();
  }

  Taken through(const Transpose& transpose, const Node& node, const Columns& columns) {
    return through_view(node, transpose, columns, transpose.permutation[columns.axis]);
  }

  Taken through(const Slice& given, const Node& node, const Columns& columns) {
    Slice others = given;
    const std::int64_t shift = std::exchange(others.starts[columns.axis], 0);
    return given.steps[columns.axis] == 1 ? through_view(node, others, columns, columns.axis, shift)
                                          : Taken();
  }

  // A sigmoid keeps the order, so it is needed only for the largest.
  Taken through(const Elementwise& chain, const Node& node, const Columns& columns) {
    if (node.inputs.size() > 1 || graph_.shape(node.inputs[0]) != graph_.shape(node.output) ||
        (columns.only_best && chain.links != std::vector<Link>{{Function::sigmoid}})) {
      return {};
    }
    Taken taken = take(node.inputs[0], columns);
    taken[0] = repeat(node, chain, {taken[0]}, columns);
    return taken;
  }

  Taken through(const Conv& conv, const Node& node, const Columns& columns) {
    const Shape shape = graph_.shape(node.output);
    if (conv.epilogue != Epilogue{Function::sigmoid} || columns.count != shape[columns.axis]) {
      return {};
    }
    Conv bare = conv;
    bare.epilogue = {};
    Taken taken = take_here(graph_.add_node(node.name, bare, node.inputs, shape), columns);
    taken[0] = repeat(node, Elementwise{{{Function::sigmoid}}}, {taken[0]}, columns);
    return taken;
  }

  Taken through(const Concat& concat, const Node& node, const Columns& columns) {
    const std::vector<std::pair<ValueId, Columns>> parts = split(concat, node, columns);
    if (columns.only_best && concat.axis == columns.axis && parts.size() > 1) {
      return {};
    }
    std::vector<std::vector<ValueId>> pieces(columns.only_best ? 2 : 1);
    for (const auto& [part, own] : parts) {
      const Taken taken = take(part, own);
      for (std::size_t index = 0; index < pieces.size(); ++index) {
        pieces[index].push_back(taken[index]);
      }
    }
    Taken joined;
    for (const std::vector<ValueId>& values : pieces) {
      joined.push_back(values.size() == 1 ? values[0] : repeat(node, concat, values, columns));
    }
    return joined;
  }

  // The inputs that hold some of the columns, each with its own share.
  std::vector<std::pair<ValueId, Columns>> split(const Concat& concat, const Node& node,
                                                 const Columns& columns) const {
    std::vector<std::pair<ValueId, Columns>> parts;
    std::int64_t first = columns.first;
    for (const ValueId part : node.inputs) {
      const std::int64_t length = graph_.shape(part)[columns.axis];
      Columns own = columns;
      own.first = std::max<std::int64_t>(first, 0);
      own.count = std::min(first + columns.count, length) - own.first;
      if (own.count > 0) {
        parts.emplace_back(part, own);
      }
      first -= concat.axis == columns.axis ? length : 0;
    }
    return parts;
  }

  Graph& graph_;
  std::vector<std::optional<Node>> writers_;  // Copies, as adding nodes moves the graph's own.
};

}  // namespace

std::optional<int> kept_axis(const Shape& from, int axis, const Shape& to) {
  const std::int64_t before = element_count({from.begin(), from.begin() + axis});
  for (int other = 0; other < std::ssize(to); ++other) {
    if (to[other] == from[axis] && element_count({to.begin(), to.begin() + other}) == before) {
      return other;
    }
  }
  return std::nullopt;
}

ValueId keep_best_column(Graph& graph, ValueId table, int axis, std::int64_t first) {
  const Value whole = graph.values[table];
  ColumnTaker taker(graph);
  std::vector<ValueId> parts = taker.take(table, {axis, 0, first});
  for (const ValueId value : taker.take(table, {axis, first, whole.shape[axis] - first, true})) {
    parts.push_back(value);
  }
  Shape shape = whole.shape;
  shape[axis] = first + 2;
  return graph.add_node(whole.name, Concat{axis}, parts, shape);
}

}  // namespace saccade::graph
