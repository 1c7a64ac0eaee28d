#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/families/family.h"
#include "tasks/task.h"

// Detectors that do not end in a table of decoded boxes get the nodes that make one.
namespace saccade::model {

// The graph then has that table as its only output.
struct Assembly {
  const Family* family = nullptr;
  Head head;
  tasks::ExtraOutput points;
  std::vector<std::string> remarks;
  std::string_view label;        // Of its one class, if it is known to find faces or the like.
  bool is_decoded_here = false;  // Otherwise its columns are still to be confirmed.
};

// For a head that gives the raw values of its grids: YuNet's, SCRFD's, YOLOv5's or YOLOv8's.
// Nothing for any other, or for one that is not of `family`, if that is given. Throws UsageError
// when the file does not settle how it is decoded.
std::optional<Assembly> decode_grids(graph::Graph& graph, const graph::OnnxModel& model,
                                     const Signature& signature, const Family* family);

// The same for a YOLO that gives its boxes and its scores apart, as to an NMS.
std::optional<Assembly> join_lists(graph::Graph& graph, const graph::OnnxModel& model,
                                   const Signature& signature, const Family* family);

// A table whose rows are points of `columns` values each: an x, a y and perhaps a score.
tasks::ExtraOutput as_keypoints(const graph::Graph& graph, graph::ValueId table, int columns,
                                bool transposed = false);

}  // namespace saccade::model
