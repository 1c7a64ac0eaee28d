#include "model/families/table.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>
#include <utility>

namespace saccade::model {

using graph::Formula;
using graph::ValueId;

Table::Table(graph::Graph& graph, graph::Tracer& tracer, ValueId value, bool transposed)
    : graph_(graph), tracer_(tracer), value_(value), axis_(transposed ? 1 : 2) {}

int Table::columns() const {
  return static_cast<int>(graph_.shape(value_)[axis_]);
}

Formula Table::trace(int column, double place) const {
  const std::int64_t rows = graph_.shape(value_)[3 - axis_];
  const auto row = std::min(static_cast<std::int64_t>(place * static_cast<double>(rows)), rows - 1);
  return tracer_.trace(value_, axis_ == 1 ? column * rows + row : row * columns() + column, place);
}

// Steps of the golden ratio do not fall in with a grid's width, as even ones could.
std::vector<Formula> Table::sample(int column) const {
  constexpr int count = 32;
  std::vector<Formula> formulas;
  formulas.reserve(count);
  for (int index = 0; index < count; ++index) {
    const double place = index + 1 < count ? std::fmod(index * std::numbers::phi, 1) : 1;
    formulas.push_back(trace(column, place));
  }
  return formulas;
}

ValueId Table::slice(int first, int count) {
  graph::Shape shape = graph_.shape(value_);
  graph::Slice part{graph::Shape(shape.size(), 0), graph::Shape(shape.size(), 1)};
  part.starts[axis_] = first;
  shape[axis_] = count;
  return graph_.add_node("columns", std::move(part), {value_}, shape);
}

ValueId Table::compute(ValueId part, std::vector<Link> links, ValueId operand) {
  std::vector inputs{part, operand};
  std::erase(inputs, graph::no_value);
  return graph_.add_node("converted columns", graph::Elementwise{std::move(links)}, inputs,
                         graph_.shape(part));
}

ValueId Table::pair(float first, float second) {
  graph::Tensor tensor{{1, 1, 1}, {first, second}};
  tensor.shape[axis_] = 2;
  return graph_.add_value("pair", tensor.shape, std::make_shared<const graph::Tensor>(tensor));
}

ValueId Table::join(std::vector<ValueId> parts) {
  graph::Shape shape = graph_.shape(value_);
  shape[axis_] = 0;
  for (const ValueId part : parts) {
    shape[axis_] += graph_.shape(part)[axis_];
  }
  return graph_.add_node("detections", graph::Concat{axis_}, std::move(parts), shape);
}

graph::Range range_of_constants(std::span<const Formula> formulas) {
  graph::Range range;
  for (const Formula& formula : formulas) {
    range.include(formula.constant);
  }
  return range;
}

void confirm_head(graph::Graph& graph, Assembly& assembly, const Signature& signature,
                  std::optional<int> labels) {
  Head& head = assembly.head;
  constexpr int box_columns = 4;
  graph::Tracer tracer(graph);
  Table table(graph, tracer, graph.outputs.back(), head.transposed);
  Table score_table(graph, tracer, graph.outputs.front(), head.transposed);
  const Boxes boxes =
      confirm_boxes(table, head, *assembly.family, signature.width, signature.height);
  Scores scores = confirm_scores(score_table, head, boxes, labels);
  if (!boxes.parts.empty() || !scores.parts.empty()) {
    std::vector parts =
        boxes.parts.empty() ? std::vector{table.slice(0, box_columns)} : boxes.parts;
    if (scores.parts.empty() && table.columns() > box_columns) {
      scores.parts = {table.slice(box_columns, table.columns() - box_columns)};
    }
    parts.insert(parts.end(), scores.parts.begin(), scores.parts.end());
    graph.outputs.back() = table.join(std::move(parts));
  }
  std::ranges::copy(boxes.remarks, std::back_inserter(assembly.remarks));
  std::ranges::copy(scores.remarks, std::back_inserter(assembly.remarks));
  assembly.points = scores.points;
}

}  // namespace saccade::model
