#include "model/families/family.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace saccade::model {
namespace {

using enum BoxEncoding;

// Most detectors are trained on bilinear resizing. Beyond this factor it skips pixels, and the
// noise and aliasing cost more AP than another filter does. bench/resize_filters.py measures both.
constexpr float bilinear_limit = 2;
// For those that are trained on antialiased pictures. Below it the two filters hardly differ.
constexpr float antialiased_limit = 1.5F;

constexpr InputFormat usual_input(int width, int height, Fit fit, int padding = 0) {
  return {.width = width,
          .height = height,
          .fit = fit,
          .padding = padding,
          .area_above = bilinear_limit};
}

constexpr InputFormat letterboxed = usual_input(640, 640, Fit::centred, padding_grey);

const std::vector<Family>& families() {
  static const std::vector<Family> all{
      {.name = "yolox",
       .members = "YOLOX",
       .input = usual_input(640, 640, Fit::top_left, padding_grey),
       .colours = {.deviation = one_level, .blue_first = true},
       .encodings = {grid},
       .outputs = "one output of 1 x anchors x (5 + classes), with an anchor for each cell at "
                  "strides 8, 16, 32 and perhaps 64",
       .confidence = 0.25F},
      {.name = "yolov5",
       .members = "YOLOv5",
       .other_names = {"yolo5"},
       .input = letterboxed,
       .encodings = {pixels},
       .outputs = "one output of 1 x anchors x (5 + classes)",
       .confidence = 0.25F},
      {.name = "yolov8",
       .members = "YOLOv5u, YOLOv8, YOLOv9, YOLO11, YOLO12, and YOLOv10 or YOLO26 for NMS",
       .other_names = {"yolo8", "yolov5u", "yolo9", "yolov9", "yolo11", "yolov11", "yolo12",
                       "yolov12"},
       .input = letterboxed,
       .encodings = {anchors},
       .outputs = "one output of 1 x (4 + classes) x anchors",
       .confidence = 0.25F},
      {.name = "yolov10",
       .members = "YOLOv10 and YOLO26, end to end",
       .other_names = {"yolo10", "yolo26", "yolov26"},
       .input = letterboxed,
       .encodings = {chosen_corners, anchors},
       .outputs = "one output of 1 x boxes x 6, or of 1 x (4 + classes) x anchors",
       .confidence = 0.25F},
      {.name = "detr",
       .members = "DETR",
       .input = {.width = 800, .height = 608, .fit = Fit::stretch, .area_above = antialiased_limit},
       .colours = imagenet_colours,
       .encodings = {queries},
       .outputs = "'logits' 1 x queries x (classes + 1) and 'pred_boxes' 1 x queries x 4",
       .confidence = 0.7F},
      {.name = "rt-detr",
       .members = "RT-DETR and D-FINE",
       .other_names = {"rt-detrv2", "d-fine"},
       .input = {.width = 640, .height = 640, .fit = Fit::stretch, .area_above = antialiased_limit},
       .encodings = {sigmoid_queries, chosen_fractions, chosen_corners, fractions},
       .outputs = "'logits' and 'pred_boxes', or 'labels', 'boxes' and 'scores', or one output of "
                  "1 x queries x 6 or x (4 + classes)",
       .confidence = 0.5F},
      {.name = "rf-detr",
       .members = "RF-DETR",
       .input = usual_input(576, 576, Fit::stretch),
       .colours = imagenet_colours,
       .encodings = {sigmoid_queries, chosen_corners},
       .outputs =
           "'labels' or 'logits' 1 x queries x classes, and 'dets' or 'pred_boxes' 1 x queries x 4",
       .confidence = 0.5F},
      {.name = "yunet",
       .members = "YuNet",
       .input = usual_input(640, 640, Fit::top_left),
       .colours = {.deviation = one_level, .blue_first = true},
       .outputs = "a class, an objectness, a box and five points for each cell of each grid",
       .confidence = 0.6F},
      {.name = "scrfd",
       .members = "SCRFD",
       .input = usual_input(640, 640, Fit::top_left),
       .colours = {{0.5F, 0.5F, 0.5F}, {128 / 255.0F, 128 / 255.0F, 128 / 255.0F}},
       .outputs = "a score, four distances and perhaps five points for each anchor of each grid",
       .confidence = 0.5F}};
  return all;
}

std::string bare(std::string_view name) {
  std::string letters = lower_case(trim(name));
  std::erase_if(letters, [](char each) { return each == '-' || each == '_' || each == ' '; });
  return letters;
}

}  // namespace

std::string family_names() {
  std::vector<std::string> names;
  for (const Family& family : families()) {
    names.emplace_back(family.name);
  }
  return join(names, ", ");
}

const Family& find_family(std::string_view name) {
  const auto is_it = [wanted = bare(name)](std::string_view each) { return bare(each) == wanted; };
  for (const Family& family : families()) {
    if (is_it(family.name) || std::ranges::any_of(family.other_names, is_it)) {
      return family;
    }
  }
  throw UsageError(
      fmt::format("model.family: unknown family '{}'; expected one of {}", name, family_names()));
}

}  // namespace saccade::model
