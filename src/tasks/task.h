#pragma once

#include <string>
#include <string_view>

#include "graph/graph.h"
#include "graph/onnx/onnx_file.h"
#include "result/object.h"
#include "tasks/canvas.h"
#include "tasks/extra_format.h"

namespace saccade::tasks {

// The part of a network's outputs that a task reads, beside the boxes.
struct ExtraOutput {
  graph::ValueId value = graph::no_value;
  ExtraFormat format;
  graph::ValueId prototypes = graph::no_value;  // Of masks.
};

// A task that builds on detection: its networks find boxes as a detector's do, and give each object
// something more. The loader, the records and the drawings reach it through the table in task.cpp.
struct Task {
  std::string_view name;
  result::ExtraKind kind;

  // Whether the file is for this task, by its metadata, outputs and operators.
  bool (*claims)(const graph::OnnxModel& model);

  // Leaves the graph, which is not yet optimised, with the outputs of a plain detector, and returns
  // what it took off them. Throws UsageError.
  ExtraOutput (*split)(graph::Graph& graph, const graph::OnnxModel& model);

  // Adds members to an object's JSON, each after a comma.
  void (*write)(std::string& out, const result::Extras& extras, const result::Extra& extra);

  void (*draw)(Canvas& canvas, const result::Extras& extras, const result::Extra& extra,
               Colour colour);
};

// Both are null for plain detection.
const Task* find_task(const graph::OnnxModel& model);
const Task* find_task(result::ExtraKind kind);

}  // namespace saccade::tasks
