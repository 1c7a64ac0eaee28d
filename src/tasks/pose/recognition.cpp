#include "tasks/pose/recognition.h"

#include <fmt/core.h>

#include <optional>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "graph/features.h"
#include "graph/formula.h"
#include "graph/onnx/onnx_model.h"
#include "tasks/extra_columns.h"
#include "tasks/pose/decoding.h"

namespace saccade::tasks {
namespace {

using Kind = graph::Term::Kind;

struct KeypointShape {
  int points = 0;
  int columns = 0;  // For each.
};

[[noreturn]] void refuse(std::string_view cause) {
  throw UsageError(fmt::format(
      "it looks like a pose model, but {}; export it with Ultralytics' own package", cause));
}

// Ultralytics writes it as "[17, 3]".
std::optional<KeypointShape> stated_shape(const graph::OnnxModel& model) {
  const auto found = model.metadata.find("kpt_shape");
  if (found == model.metadata.end()) {
    return std::nullopt;
  }
  KeypointShape shape;
  char sign = 0;
  std::istringstream text(found->second);
  if (!(text >> sign >> shape.points >> sign >> shape.columns) || shape.points < 1 ||
      shape.columns < 2 || shape.columns > keypoint_values) {
    refuse(fmt::format("its kpt_shape, '{}', is not a number of points and then 2 or 3",
                       printable(found->second)));
  }
  return shape;
}

KeypointShape traced_shape(ExtraColumns& table) {
  const bool ranked = table.is_ranked();
  int first = ranked ? ExtraColumns::ranked_columns : ExtraColumns::box_columns;
  while (!ranked && first < table.columns() && table.is_probability(first)) {
    ++first;
  }
  const int count = table.columns() - first;
  const int columns = count > 2 && table.is_probability(first + 2) ? keypoint_values : 2;
  if (count < columns || count % columns != 0 || table.trace(first).only(Kind::logit) == nullptr) {
    refuse("its last columns are not points, and its metadata has no kpt_shape");
  }
  return {count / columns, columns};
}

// A column that shows nothing is taken at the metadata's word.
void confirm_keypoints(ExtraColumns& table, int first, int columns) {
  if (const graph::Formula last_class = table.trace(first - 1);
      last_class.only(Kind::logit) != nullptr && last_class.constant > 1) {
    refuse("it has more keypoints than its kpt_shape says");
  }
  for (const int point : {first, table.columns() - columns}) {
    for (const int column : {point, point + 1}) {
      const graph::Formula place = table.trace(column);
      if (place.only(Kind::share) != nullptr ||
          (place.only(Kind::logit) != nullptr && place.constant <= 1)) {
        refuse("its keypoints are not decoded into pixels");
      }
    }
    if (columns == keypoint_values && table.trace(point + 2).only(Kind::logit) != nullptr) {
      refuse("its keypoints' scores have no sigmoid");
    }
  }
}

}  // namespace

bool is_pose_model(const graph::OnnxModel& model) {
  if (model.metadata.contains("kpt_shape")) {
    return true;
  }
  if (const std::string task = stated_task(model); !task.empty()) {
    return task == "pose";
  }
  if (model.outputs.size() != 1) {
    return false;
  }
  const graph::Shape& declared = model.output_shapes.front();
  // One value after a ranked box is an angle.
  const graph::GraphFeatures features = examine(model);
  return features.tail_ranks
             ? declared.size() == 3 && declared[2] > ExtraColumns::ranked_columns + 1
             : features.appends_values && !features.tail_rotates;
}

ExtraOutput split_off_keypoints(graph::Graph& graph, const graph::OnnxModel& model) {
  const std::vector<graph::Port> outputs = output_ports(graph);
  if (outputs.size() != 1 || !is_table(outputs[0].shape)) {
    refuse(fmt::format("it gives {}, and not one table", describe_ports(outputs)));
  }
  ExtraColumns table(graph, model, graph.outputs.front());
  const std::optional<KeypointShape> stated = stated_shape(model);
  const KeypointShape shape = stated ? *stated : traced_shape(table);
  if (!table.can_spare(std::int64_t{shape.points} * shape.columns)) {
    refuse(fmt::format("it gives {}, which is not a box, scores and {} keypoints of {} values",
                       describe_ports(outputs), shape.points, shape.columns));
  }
  const int count = shape.points * shape.columns;
  confirm_keypoints(table, table.columns() - count, shape.columns);
  const graph::ValueId keypoints = table.split_off("keypoints", count);
  return {keypoints, {result::ExtraKind::keypoints, count, shape.points * keypoint_values}};
}

}  // namespace saccade::tasks
