#include "model/families/other_kinds.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "graph/features.h"
#include "graph/onnx/inner_nms.h"

namespace saccade::model {
namespace {

constexpr std::string_view segmenter = "a segmentation model";
constexpr std::string_view pose_estimator = "a pose model";
constexpr std::string_view oriented = "a model of oriented boxes (OBB)";

std::optional<std::string> by_metadata(const std::map<std::string, std::string>& metadata) {
  if (metadata.contains("kpt_shape")) {
    return std::string(pose_estimator);
  }
  const auto found = metadata.find("task");
  const std::string task = found == metadata.end() ? "" : lower_case(trim(found->second));
  if (task.empty() || task.find("detect") != std::string::npos) {
    return std::nullopt;
  }
  for (const auto& [word, kind] : {std::pair{"classif", classifier_kind},
                                   {"seg", segmenter},
                                   {"semantic", segmenter},
                                   {"pose", pose_estimator},
                                   {"obb", oriented}}) {
    if (task.find(word) != std::string::npos) {
      return std::string(kind);
    }
  }
  return fmt::format("a model for the task '{}'", printable(task));
}

bool is_row_of_classes(graph::Shape shape) {
  if ((shape.size() != 2 && shape.size() != 4) || shape[0] > 1) {
    return false;
  }
  shape[0] = 1;
  return shape[1] > 0 && graph::is_one_row(shape);
}

std::optional<std::string> by_outputs(std::span<const graph::Port> outputs) {
  for (const graph::Port& output : outputs) {
    const std::string name = lower_case(output.name);
    if (name.ends_with("masks") || name.starts_with("proto")) {
      return std::string(segmenter);
    }
    if (name.ends_with("keypoints")) {
      return std::string(pose_estimator);
    }
  }
  if (outputs.size() == 1 && is_row_of_classes(outputs[0].shape) && outputs[0].shape.back() != 4) {
    return std::string(classifier_kind);
  }
  if (outputs.size() == 1 && outputs[0].shape.size() == 4 && outputs[0].shape[1] > 0 &&
      outputs[0].shape[2] > 1) {
    return "a model that gives a map, as for segmentation or depth";
  }
  // YOLO's segmenters give the prototypes of their masks beside the boxes.
  if (outputs.size() == 2 && outputs[0].shape.size() == 3 && outputs[1].shape.size() == 4) {
    return std::string(segmenter);
  }
  return std::nullopt;
}

// YOLOv5 also joins a box to sigmoids, but for each grid on its own.
std::optional<std::string> by_operators(const graph::OnnxModel& model,
                                        std::span<const graph::Port> outputs) {
  if (outputs.size() != 1 || outputs[0].shape.size() != 3) {
    return std::nullopt;
  }
  const graph::GraphFeatures features = examine(model);
  const std::int64_t columns = outputs[0].shape[2];
  if (features.tail_ranks && columns > 6) {
    return std::string(columns == 7 ? oriented : pose_estimator);
  }
  if (features.appends_values) {
    return std::string(features.tail_rotates ? oriented : pose_estimator);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_other_kind(const graph::OnnxModel& model,
                                           std::span<const graph::Port> outputs) {
  std::optional<std::string> kind = by_metadata(model.metadata);
  kind = kind ? kind : by_outputs(outputs);
  return kind ? kind : by_operators(model, outputs);
}

void refuse_inner_nms(const graph::OnnxModel& model) {
  if (const graph::OnnxNode* nms = find_nms(model)) {
    throw UsageError(
        fmt::format("it has NMS inside (in a node of type {}), which Saccade cannot cut off; "
                    "export it without, as by leaving out nms=True or --end2end",
                    nms->type));
  }
}

void refuse_other_kinds(const graph::OnnxModel& model, std::span<const graph::Port> outputs) {
  if (!by_metadata(model.metadata)) {
    refuse_inner_nms(model);
  }
  if (const std::optional<std::string> kind = find_other_kind(model, outputs)) {
    throw UsageError(fmt::format(
        "it is {}, not a detector of upright boxes: it gives {}{}", *kind, describe_ports(outputs),
        kind == classifier_kind ? ". To run it on a detector's boxes, list it under `classifiers`"
                                : ""));
  }
}

}  // namespace saccade::model
