#pragma once

#include <string>

#include "graph/formula.h"
#include "graph/onnx/onnx_file.h"

namespace saccade::tasks {

// A detector's table with a task's values in its last columns, as Ultralytics' models give it, in a
// graph that is not yet optimised.
class ExtraColumns {
 public:
  static constexpr int box_columns = 4;
  static constexpr int ranked_columns = 6;  // A box, a score and a class.

  // The value is 1 x rows x columns, or the other way round.
  ExtraColumns(graph::Graph& graph, const graph::OnnxModel& model, graph::ValueId value);

  bool is_ranked() const { return ranked_; }  // The network has chosen its own rows.
  int columns() const { return static_cast<int>(shape_[axis_]); }

  // Whether a box and scores would be left without that many.
  bool can_spare(std::int64_t count) const;

  // In the last row, whose anchor is near the input's bottom right corner.
  graph::Formula trace(int column);
  bool is_probability(int column);

  graph::ValueId slice(std::string name, int first, int count);

  // Makes the other columns the graph's only output, and returns the last `count`.
  graph::ValueId split_off(std::string name, int count);

 private:
  graph::Graph& graph_;
  graph::Tracer tracer_;
  graph::ValueId value_;
  graph::Shape shape_;
  bool ranked_;
  int axis_;  // Of the columns.
};

bool is_table(const graph::Shape& shape);

// Ultralytics' word for the file's task, or empty.
std::string stated_task(const graph::OnnxModel& model);

}  // namespace saccade::tasks
