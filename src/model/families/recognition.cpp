// Tells a network's family from its outputs, its metadata and its operators.

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "model/families/family.h"

namespace saccade::model {
namespace {

// More rows than this are taken for anchors, unless the network is seen to rank them.
constexpr int most_chosen_rows = 1000;

[[noreturn]] void ask(const Signature& signature, std::string_view choices) {
  throw UsageError(
      fmt::format("cannot tell its family from its outputs ({}) at {}x{}. Set model.family to {}; "
                  "or, if it reads text or classifies, list it under `classifiers`",
                  describe_ports(signature.outputs), signature.width, signature.height, choices));
}

[[noreturn]] void give_up(const Signature& signature) {
  const bool may_classify =
      std::ranges::all_of(signature.outputs, graph::is_one_row, &graph::Port::shape);
  throw UsageError(fmt::format(
      "its outputs ({}) fit none of the detector families: {}{}", describe_ports(signature.outputs),
      family_names(), may_classify ? ". If it is a classifier, list it under `classifiers`" : ""));
}

// These families have the same outputs, and differ in their backbones and decoders.
std::string_view recognize_queries(const Head& head, const Signature& signature) {
  const graph::GraphFeatures& features = signature.features;
  if (signature.outputs[head.box_output].name == "dets") {
    return "rf-detr";
  }
  if (features.proposes_queries && features.stem != graph::Stem::wide &&
      features.stem != graph::Stem::none) {
    return features.stem == graph::Stem::patches ? "rf-detr" : "rt-detr";
  }
  // DETR has 100 queries. Its successors, which all score by sigmoids, have 300 or more.
  constexpr int sparse_ids_and_nothing = 92;
  const bool named_as_detr = signature.outputs[head.box_output].name == "pred_boxes";
  const bool has_nothing = signature.named_classes
                               ? signature.named_classes == head.classes - 1 && head.rows < 300
                               : head.rows < 300;
  if (named_as_detr && !features.samples_features && !features.proposes_queries &&
      (has_nothing || head.classes == sparse_ids_and_nothing)) {
    return "detr";
  }
  if (!named_as_detr && !features.samples_features && head.rows > most_chosen_rows) {
    give_up(signature);
  }
  ask(signature,
      "detr if its scores are a softmax that ends with \"nothing\"; if they are sigmoids, to "
      "rt-detr for pictures from 0 to 1, or rf-detr for those with ImageNet's mean and deviation");
}

std::string_view recognize_three_lists(const Signature& signature) {
  if (!signature.features.takes_sizes || signature.features.stem == graph::Stem::patches) {
    ask(signature,
        "rt-detr for pictures from 0 to 1, or rf-detr for those with ImageNet's mean and "
        "deviation, if its boxes are corners in pixels");
  }
  return "rt-detr";
}

std::string_view recognize_six_values(const Signature& signature) {
  const graph::GraphFeatures& features = signature.features;
  if (features.tail_ranks || features.claims_end_to_end || signature.named_classes > 2) {
    return "yolov10";
  }
  if (signature.named_classes == 1) {
    return "yolov5";
  }
  ask(signature,
      "yolov10 if each row is corners in pixels, a score and a class; to rt-detr if its box is a "
      "centre and size in fractions; or, for a centre and size in pixels, to yolov5 with one class "
      "or yolov8 with two");
}

// `head` is as if it had no objectness.
std::string_view recognize_anchors(const Head& head, const Signature& signature) {
  constexpr int coco_classes = 80;
  constexpr int finest_stride = 4;
  const graph::GraphFeatures& features = signature.features;
  const std::optional<int> named = signature.named_classes;
  const bool undecoded = features.stem != graph::Stem::none && !features.tail_scales;
  const bool one_for_each_cell = covers_grids(signature, head.rows, 1);
  if (head.classes > 1 && named != head.classes && covers_grids(signature, head.rows, 3)) {
    return "yolov5";
  }
  // YOLOX's output comes straight from its convolutions, or else through an exponential.
  if (one_for_each_cell && !head.transposed && head.classes > 1) {
    const bool fits_yolov8 = named.value_or(coco_classes) == head.classes;
    if (undecoded || features.tail_exponentiates ||
        (features.stem == graph::Stem::none && !fits_yolov8)) {
      return "yolox";
    }
  }
  if (named == head.classes - 1 && !features.joins_boxes_and_classes && !head.transposed) {
    return "yolov5";
  }
  const bool has_grids = one_for_each_cell || covers_grids(signature, head.rows, 1, finest_stride);
  const bool looks_plain = features.joins_boxes_and_classes || head.classes == 1 ||
                           (head.transposed && head.classes != coco_classes + 1);
  if (named ? (named == head.classes || looks_plain) && (head.transposed || has_grids)
            : has_grids && looks_plain && !undecoded) {
    return "yolov8";
  }
  ask(signature,
      "yolov8 if each anchor has a centre and size in pixels and then class probabilities, or to "
      "yolov5 if an objectness lies between those");
}

std::string_view recognize_table(const graph::Shape& shape, const Signature& signature) {
  const graph::GraphFeatures& features = signature.features;
  if (features.samples_features && features.proposes_queries && !features.claims_rt_detr &&
      (features.stem != graph::Stem::narrow || !features.boxes_are_sigmoids)) {
    ask(signature,
        "rt-detr if it takes pictures from 0 to 1, and each row starts with a centre and size in "
        "fractions");
  }
  if (features.claims_rt_detr || (features.samples_features && features.proposes_queries)) {
    return "rt-detr";
  }
  if (features.tail_picks_classes && !features.tail_ranks) {
    throw UsageError(
        "it was exported for another program's parser, with a class picked for each anchor; export "
        "it with its makers' own package");
  }
  if ((features.tail_ranks || shape[1] <= most_chosen_rows) &&
      fit_head(BoxEncoding::chosen_corners, signature)) {
    return recognize_six_values(signature);
  }
  const std::optional<Head> head = fit_head(BoxEncoding::anchors, signature);
  if (!head) {
    give_up(signature);
  }
  return recognize_anchors(*head, signature);
}

}  // namespace

const Family& recognize_family(const Signature& signature) {
  if (const std::optional<Head> head = fit_head(BoxEncoding::sigmoid_queries, signature)) {
    return find_family(recognize_queries(*head, signature));
  }
  if (const graph::Port* table = find_table(signature)) {
    return find_family(recognize_table(table->shape, signature));
  }
  if (!fit_head(BoxEncoding::chosen_corners, signature)) {
    give_up(signature);
  }
  return find_family(recognize_three_lists(signature));
}

}  // namespace saccade::model
