#include "model/families/assembly.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "graph/formula.h"
#include "graph/onnx/inner_nms.h"
#include "tasks/pose/decoding.h"

namespace saccade::model {
namespace {

using graph::Shape;
using graph::ValueId;

constexpr std::int64_t box_values = 4;

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// As 1 x rows x columns, from an output with those two axes in either order.
ValueId as_table(graph::Graph& graph, ValueId list, std::int64_t rows) {
  const Shape shape = without_ones(graph.shape(list));
  const std::int64_t columns = graph::element_count(shape) / rows;
  if (shape.front() == rows) {
    return graph.add_node("rows", graph::Reshape{}, {list}, {1, rows, columns});
  }
  const ValueId turned = graph.add_node("columns", graph::Reshape{}, {list}, {1, columns, rows});
  return graph.add_node("rows", graph::Transpose{{0, 2, 1}}, {turned}, {1, rows, columns});
}

// How many rows the two have in common, if the first can be boxes and the second their scores.
std::optional<std::int64_t> count_rows(const graph::Graph& graph, ValueId boxes, ValueId scores) {
  const Shape box_shape = without_ones(graph.shape(boxes));
  const Shape score_shape = without_ones(graph.shape(scores));
  if (box_shape.size() != 2 || std::ranges::count(box_shape, box_values) != 1 ||
      score_shape.size() > 2) {
    return std::nullopt;
  }
  const std::int64_t rows = graph::element_count(box_shape) / box_values;
  // Four classes have the shape of boxes.
  const bool are_scores = std::ranges::is_permutation(box_shape, score_shape) &&
                          graph::Tracer(graph).trace(boxes, 0).range.lies_within(0, 1);
  return !are_scores && std::ranges::count(score_shape, rows) == 1 ? std::optional(rows)
                                                                   : std::nullopt;
}

// Of the YOLOs, only a YOLOX takes the exponential of a logit for a width, and its pixels differ.
const Family& recognize_lists(const graph::Graph& graph, const Signature& signature,
                              std::int64_t rows) {
  const graph::Formula width = graph::Tracer(graph).trace(graph.outputs.front(), 2);
  const bool is_exponential =
      std::isinf(width.range.most) && std::ranges::any_of(width.terms, [](const graph::Term& term) {
        return term.kind == graph::Term::Kind::function && term.filter.layer != graph::no_value;
      });
  if (covers_grids(signature, rows, 1)) {
    return find_family(is_exponential ? "yolox" : "yolov8");
  }
  if (covers_grids(signature, rows, 3) && !is_exponential) {
    return find_family("yolov5");
  }
  throw UsageError(fmt::format(
      "it gives boxes and scores ({}) that are not on a YOLO's grids, so its pixels cannot be "
      "told. "
      "If its boxes are in pixels, set model.family to yolov8, and model.mean, model.deviation, "
      "model.channels and model.fit to what it was trained on",
      describe_ports(signature.outputs)));
}

bool may_be_transformer(const Signature& signature, std::int64_t rows, const Family* family) {
  constexpr int most_queries = 1000;
  const auto has_logits = [](const graph::Port& port) {
    return port.name == "logits" || port.name == "pred_logits" || port.name == "labels";
  };
  if (std::ranges::any_of(signature.outputs, has_logits) || signature.features.samples_features) {
    return true;
  }
  return family != nullptr ? family->is_transformer() || family->encodings.empty()
                           : rows <= most_queries && !covers_grids(signature, rows, 1) &&
                                 !covers_grids(signature, rows, 3);
}

}  // namespace

std::optional<Assembly> join_lists(graph::Graph& graph, const graph::OnnxModel& model,
                                   const Signature& signature, const Family* family) {
  if (graph.outputs.size() != 2) {
    return std::nullopt;
  }
  ValueId boxes = graph.outputs[0];
  ValueId scores = graph.outputs[1];
  if (!count_rows(graph, boxes, scores)) {
    std::swap(boxes, scores);
  }
  const std::optional<std::int64_t> rows = count_rows(graph, boxes, scores);
  if (!rows || may_be_transformer(signature, *rows, family)) {
    return std::nullopt;
  }
  const std::int64_t classes = graph::element_count(graph.shape(scores)) / *rows;
  std::vector parts{as_table(graph, boxes, *rows), as_table(graph, scores, *rows)};
  graph.outputs = {graph.add_node("detections", graph::Concat{2}, std::move(parts),
                                  {1, *rows, box_values + classes})};
  return Assembly{.family = family != nullptr ? family : &recognize_lists(graph, signature, *rows),
                  .head = {.rows = static_cast<int>(*rows),
                           .classes = static_cast<int>(classes),
                           .encoding = BoxEncoding::anchors,
                           .has_corners = !model.metadata.contains(graph::centred_boxes_key)},
                  .remarks = {"it gives its boxes and scores apart"}};
}

tasks::ExtraOutput as_keypoints(const graph::Graph& graph, ValueId table, int columns,
                                bool transposed) {
  const auto count = static_cast<int>(graph.shape(table)[transposed ? 1 : 2]);
  return {table, {result::ExtraKind::keypoints, count, count / columns * tasks::keypoint_values}};
}

}  // namespace saccade::model
