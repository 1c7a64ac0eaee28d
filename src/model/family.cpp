#include "model/family.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace saccade::model {
namespace {

constexpr Family yolox{.name = "yolox",
                       .input = {.width = 640,
                                 .height = 640,
                                 .fit = Fit::top_left,
                                 .blue_first = true,
                                 .padding = 114},
                       .encoding = BoxEncoding::grid,
                       .confidence = 0.25F};

constexpr Family yolov5{.name = "yolov5",
                        .input = {.width = 640,
                                  .height = 640,
                                  .fit = Fit::centred,
                                  .padding = 114,
                                  .scale = {1 / 255.0F, 1 / 255.0F, 1 / 255.0F}},
                        .encoding = BoxEncoding::pixels,
                        .confidence = 0.25F};

// Normalised by ImageNet's mean and deviation.
constexpr Family detr{
    .name = "detr",
    .input = {.width = 800,
              .height = 608,
              .fit = Fit::stretch,
              .scale = {1 / (255 * 0.229F), 1 / (255 * 0.224F), 1 / (255 * 0.225F)},
              .offset = {-0.485F / 0.229F, -0.456F / 0.224F, -0.406F / 0.225F}},
    .encoding = BoxEncoding::queries,
    .confidence = 0.7F};

constexpr std::array families{&yolox, &yolov5, &detr};
constexpr int yolov5_anchors_per_cell = 3;

std::string family_names() {
  std::vector<std::string> names;
  names.reserve(families.size());
  for (const Family* family : families) {
    names.emplace_back(family->name);
  }
  return join(names, ", ");
}

std::string describe_outputs(const Signature& signature) {
  std::vector<std::string> parts;
  parts.reserve(signature.outputs.size());
  for (const graph::Port& output : signature.outputs) {
    parts.push_back(fmt::format("'{}' {}", output.name, graph::to_string(output.shape)));
  }
  return join(parts, ", ");
}

bool is_table(const graph::Shape& shape) {
  return shape.size() == 3 && shape[0] == 1 && shape[1] > 0;
}

// Whether that many rows cover the grids of strides 8 to 32, or 8 to 64.
bool covers_grids(const Signature& signature, int rows, int rows_per_cell) {
  int cells = 0;
  for (int stride = finest_grid_stride; stride <= 64; stride *= 2) {
    cells += grid_cells(signature.width, stride) * grid_cells(signature.height, stride);
    if (stride >= 32 && rows == cells * rows_per_cell) {
      return true;
    }
  }
  return false;
}

// Older YOLOv5 exports also give each grid's raw values, with five axes.
std::optional<Head> find_yolo_head(const Signature& signature) {
  const auto outputs = signature.outputs;
  const auto is_result = [](const graph::Port& output) { return output.shape.size() != 5; };
  if (std::ranges::count_if(outputs, is_result) != 1) {
    return std::nullopt;
  }
  const auto index = static_cast<int>(std::ranges::find_if(outputs, is_result) - outputs.begin());
  const graph::Shape& shape = outputs[index].shape;
  if (!is_table(shape) || shape[2] < 6) {
    return std::nullopt;
  }
  return Head{index, index, static_cast<int>(shape[1]), static_cast<int>(shape[2]) - 5};
}

int find_output(const Signature& signature, std::string_view name) {
  const auto found = std::ranges::find(signature.outputs, name, &graph::Port::name);
  return found == signature.outputs.end() ? -1
                                          : static_cast<int>(found - signature.outputs.begin());
}

std::optional<Head> find_detr_head(const Signature& signature) {
  int scores = find_output(signature, "logits");
  if (scores < 0) {
    scores = find_output(signature, "pred_logits");
  }
  const int boxes = find_output(signature, "pred_boxes");
  if (scores < 0 || boxes < 0) {
    return std::nullopt;
  }
  const graph::Shape& shape = signature.outputs[scores].shape;
  if (!is_table(shape) || shape[2] < 2 ||
      signature.outputs[boxes].shape != graph::Shape{1, shape[1], 4}) {
    return std::nullopt;
  }
  return Head{scores, boxes, static_cast<int>(shape[1]), static_cast<int>(shape[2]) - 1};
}

}  // namespace

const Family& find_family(std::string_view name) {
  for (const Family* family : families) {
    if (family->name == lower_case(trim(name))) {
      return *family;
    }
  }
  throw UsageError(
      fmt::format("model.family: unknown family '{}'; expected one of {}", name, family_names()));
}

const Family& recognize_family(const Signature& signature) {
  if (find_detr_head(signature)) {
    return detr;
  }
  const std::optional<Head> head = find_yolo_head(signature);
  if (head && covers_grids(signature, head->rows, 1)) {
    return yolox;
  }
  if (head && covers_grids(signature, head->rows, yolov5_anchors_per_cell)) {
    return yolov5;
  }
  if (head && signature.named_classes == head->classes) {
    return yolov5;
  }
  // Later YOLOs put the anchors last.
  if (!head || covers_grids(signature, head->classes + 5, 1)) {
    throw UsageError(fmt::format("its outputs ({}) fit none of the detector families: {}",
                                 describe_outputs(signature), family_names()));
  }
  throw UsageError(fmt::format(
      "cannot tell its family: the rows of {} match the grids of neither YOLOX nor YOLOv5 at "
      "{}x{}. "
      "If each row is a centre and size in pixels, an objectness and class probabilities, set "
      "model.family to yolov5",
      describe_outputs(signature), signature.width, signature.height));
}

Head find_head(const Family& family, const Signature& signature) {
  const bool has_queries = family.encoding == BoxEncoding::queries;
  const std::optional<Head> head =
      has_queries ? find_detr_head(signature) : find_yolo_head(signature);
  if (!head) {
    throw UsageError(fmt::format("a {} model gives {}, but this one gives {}", family.name,
                                 has_queries
                                     ? "'logits' 1 x queries x (classes + 1) and 'pred_boxes' 1 x "
                                       "queries x 4"
                                     : "one output of 1 x anchors x (5 + classes)",
                                 describe_outputs(signature)));
  }
  if (family.encoding == BoxEncoding::grid && !covers_grids(signature, head->rows, 1)) {
    throw UsageError(fmt::format(
        "a {} model gives a row for each cell at strides 8, 16, 32 and perhaps 64, but this one "
        "gives {} rows for {}x{} pixels",
        family.name, head->rows, signature.width, signature.height));
  }
  return *head;
}

}  // namespace saccade::model
