#include "tasks/extra_columns.h"

#include <utility>

#include "base/text.h"
#include "graph/features.h"
#include "graph/onnx/onnx_model.h"

namespace saccade::tasks {

ExtraColumns::ExtraColumns(graph::Graph& graph, const graph::OnnxModel& model, graph::ValueId value)
    : graph_(graph),
      tracer_(graph),
      value_(value),
      shape_(graph.shape(value)),
      ranked_(examine(model).tail_ranks),
      axis_(!ranked_ && shape_[1] < shape_[2] ? 1 : 2) {}

bool ExtraColumns::can_spare(std::int64_t count) const {
  return ranked_ ? columns() - count == ranked_columns : columns() - count > box_columns;
}

graph::Formula ExtraColumns::trace(int column) {
  const std::int64_t rows = shape_[3 - axis_];
  const std::int64_t element =
      axis_ == 1 ? (column + 1) * rows - 1 : (rows - 1) * columns() + column;
  return tracer_.trace(value_, element, 1);
}

bool ExtraColumns::is_probability(int column) {
  return trace(column).only(graph::Term::Kind::share) != nullptr;
}

graph::ValueId ExtraColumns::slice(std::string name, int first, int count) {
  graph::Slice part{graph::Shape(shape_.size(), 0), graph::Shape(shape_.size(), 1)};
  part.starts[axis_] = first;
  graph::Shape shape = shape_;
  shape[axis_] = count;
  return graph_.add_node(std::move(name), std::move(part), {value_}, shape);
}

graph::ValueId ExtraColumns::split_off(std::string name, int count) {
  const int first = columns() - count;
  const graph::ValueId extra = slice(std::move(name), first, count);
  graph_.outputs = {slice(graph_.values[value_].name, 0, first)};
  return extra;
}

bool is_table(const graph::Shape& shape) {
  return shape.size() == 3 && shape[0] == 1;
}

std::string stated_task(const graph::OnnxModel& model) {
  const auto task = model.metadata.find("task");
  return task == model.metadata.end() ? "" : lower_case(trim(task->second));
}

}  // namespace saccade::tasks
