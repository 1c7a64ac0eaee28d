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
#include "tasks/pose/decoding.h"

namespace saccade::tasks {
namespace {

using Kind = graph::Term::Kind;

constexpr int box_columns = 4;
constexpr int ranked_columns = 6;  // A box, a score and a class.

struct KeypointShape {
  int points = 0;
  int columns = 0;  // For each.
};

[[noreturn]] void refuse(std::string_view cause) {
  throw UsageError(fmt::format(
      "it looks like a pose model, but {}; export it with Ultralytics' own package", cause));
}

class Table {
 public:
  Table(graph::Graph& graph, bool ranked)
      : graph_(graph),
        tracer_(graph),
        value_(graph.outputs.front()),
        shape_(graph.shape(value_)),
        axis_(!ranked && shape_[1] < shape_[2] ? 1 : 2) {}

  int columns() const { return static_cast<int>(shape_[axis_]); }

  // In the last row, whose anchor is near the input's bottom right corner.
  graph::Formula trace(int column) {
    const std::int64_t rows = shape_[3 - axis_];
    const std::int64_t element =
        axis_ == 1 ? (column + 1) * rows - 1 : (rows - 1) * columns() + column;
    return tracer_.trace(value_, element, 1);
  }

  bool is_probability(int column) { return trace(column).only(Kind::share) != nullptr; }

  graph::ValueId slice(std::string name, int first, int count) {
    graph::Slice part{graph::Shape(shape_.size(), 0), graph::Shape(shape_.size(), 1)};
    part.starts[axis_] = first;
    graph::Shape shape = shape_;
    shape[axis_] = count;
    return graph_.add_node(std::move(name), std::move(part), {value_}, shape);
  }

 private:
  graph::Graph& graph_;
  graph::Tracer tracer_;
  graph::ValueId value_;
  graph::Shape shape_;
  int axis_;  // Of the columns.
};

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

KeypointShape traced_shape(Table& table, bool ranked) {
  int first = ranked ? ranked_columns : box_columns;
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
void confirm_keypoints(Table& table, int first, int columns) {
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
  if (const auto task = model.metadata.find("task"); task != model.metadata.end()) {
    return lower_case(trim(task->second)) == "pose";
  }
  if (model.outputs.size() != 1) {
    return false;
  }
  const graph::Shape& declared = model.output_shapes.front();
  // One value after a ranked box is an angle.
  const graph::GraphFeatures features = examine(model);
  return features.tail_ranks ? declared.size() == 3 && declared[2] > ranked_columns + 1
                             : features.appends_values && !features.tail_rotates;
}

ExtraOutput split_off_keypoints(graph::Graph& graph, const graph::OnnxModel& model) {
  const std::vector<graph::Port> outputs = output_ports(graph);
  if (outputs.size() != 1 || outputs[0].shape.size() != 3 || outputs[0].shape[0] != 1) {
    refuse(fmt::format("it gives {}, and not one table", describe_ports(outputs)));
  }
  const bool ranked = examine(model).tail_ranks;
  Table table(graph, ranked);
  const std::optional<KeypointShape> stated = stated_shape(model);
  const KeypointShape shape = stated ? *stated : traced_shape(table, ranked);
  const std::int64_t left = table.columns() - std::int64_t{shape.points} * shape.columns;
  if (ranked ? left != ranked_columns : left <= box_columns) {
    refuse(fmt::format("it gives {}, which is not a box, scores and {} keypoints of {} values",
                       describe_ports(outputs), shape.points, shape.columns));
  }
  const auto first = static_cast<int>(left);
  confirm_keypoints(table, first, shape.columns);
  const int count = shape.points * shape.columns;
  const graph::ValueId keypoints = table.slice("keypoints", first, count);
  graph.outputs = {table.slice(outputs[0].name, 0, first)};
  return {keypoints, {result::ExtraKind::keypoints, count, shape.points * keypoint_values}};
}

}  // namespace saccade::tasks
