// How each family's raw grids are recognised and decoded.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "graph/onnx/onnx_model.h"
#include "model/families/assembly.h"
#include "model/families/grids.h"

namespace saccade::model {
namespace {

using graph::Formula;
using graph::ValueId;
using Form = GridOutput::Form;
using Kind = graph::Term::Kind;

constexpr int box_values = 4;
constexpr int landmark_values = 10;
constexpr int yolov5_anchors = 3;  // For each cell.
constexpr int coco_classes = 80;

// A width and a height for each anchor of strides 8, 16 and 32, as YOLOv5 is trained on COCO.
constexpr std::array coco_anchors{10, 13, 16,  30,  33, 23,  30,  61,  62,
                                  45, 59, 119, 116, 90, 156, 198, 373, 326};

std::vector<float> numbers_in(std::string_view text) {
  std::vector<float> numbers;
  for (const char* next = text.begin(); next != text.end();) {
    float number = 0;
    const auto [end, error] = std::from_chars(next, text.end(), number);
    if (error == std::errc{}) {
      numbers.push_back(number);
    }
    next = std::max(end, next + 1);
  }
  return numbers;
}

class RawHead {
 public:
  RawHead(graph::Graph& graph, const graph::OnnxModel& model, const Signature& signature,
          const Family* family)
      : graph_(graph),
        model_(model),
        family_(family),
        tracer_(graph),
        size_{signature.width, signature.height},
        grids_(find_grids(graph, size_)) {}

  std::optional<Assembly> decode() {
    if (grids_.empty()) {
      return decode_yolov5_table();
    }
    for (const auto method : {&RawHead::decode_yunet, &RawHead::decode_scrfd,
                              &RawHead::decode_yolov8, &RawHead::decode_yolov5_grids}) {
      if (std::optional<Assembly> assembly = (this->*method)()) {
        return assembly;
      }
    }
    return std::nullopt;
  }

 private:
  const std::vector<GridOutput>& outputs() const { return grids_.front().outputs; }

  bool may_be(std::string_view name) const { return family_ == nullptr || family_->name == name; }

  // The outputs' places, if they have these channels in any order.
  std::optional<std::vector<std::size_t>> match(std::vector<int> values, int anchors) const {
    std::vector<std::size_t> places(outputs().size());
    std::iota(places.begin(), places.end(), 0);
    std::ranges::stable_sort(places, {}, [&](auto place) { return outputs()[place].channels; });
    const auto fits = [&](std::size_t place, int count) {
      const GridOutput& output = outputs()[place];
      return output.channels == count * anchors && output.form != Form::by_anchor &&
             (output.anchors == 0 || output.anchors == anchors);
    };
    return std::ranges::equal(places, values, fits) ? std::optional(places) : std::nullopt;
  }

  // Of the first cell.
  Formula trace(const GridOutput& output, int channel) {
    const int step = output.form == Form::planes ? grids_.front().cells() : 1;
    return tracer_.trace(output.value, std::int64_t{channel} * step);
  }

  static ValueId layer_of(const Formula& formula) {
    return formula.terms.size() == 1 ? formula.terms[0].filter.layer : graph::no_value;
  }

  static bool is_logit(const Formula& formula) {
    return formula.only(Kind::logit) != nullptr && formula.range.least < 0;
  }

  static ValueId as_probabilities(GridDecoder& decoder, ValueId table, const Formula& first) {
    return is_logit(first) ? decoder.compute({table}, {{Function::sigmoid}}) : table;
  }

  ValueId probabilities(GridDecoder& decoder, std::size_t output) {
    return as_probabilities(decoder, decoder.table(output), trace(outputs()[output], 0));
  }

  Assembly finish(GridDecoder& decoder, std::string_view family, BoxEncoding encoding,
                  std::vector<ValueId> parts) {
    graph_.outputs = {decoder.join(std::move(parts))};
    const int classes = decoder.columns(graph_.outputs[0]) - first_class_column(encoding);
    return {.family = &find_family(family),
            .head = {.rows = decoder.rows(), .classes = classes, .encoding = encoding},
            .is_decoded_here = true};
  }

  // Its score is the geometric mean of an objectness and a class's probability.
  std::optional<Assembly> decode_yunet() {
    const auto places = match({1, 1, box_values, landmark_values}, 1);
    if (!places || !may_be("yunet")) {
      return std::nullopt;
    }
    GridDecoder decoder(graph_, grids_, 1, false);
    const ValueId scores = decoder.compute(
        {probabilities(decoder, places->at(0)), probabilities(decoder, places->at(1))},
        {{Function::multiply, 1}, {Function::sqrt}});
    const ValueId boxes = decoder.table(places->at(2));
    const ValueId sizes =
        decoder.lengths(decoder.compute({decoder.slice(boxes, 2, 2)}, {{Function::exp}}));
    Assembly assembly = finish(decoder, "yunet", BoxEncoding::anchors,
                               {decoder.places(decoder.slice(boxes, 0, 2)), sizes, scores});
    assembly.points = as_keypoints(graph_, decoder.places(decoder.table(places->at(3))), 2);
    assembly.label = "face";
    return assembly;
  }

  // It has two anchors in each cell of three grids, or one in each of five. Other networks have one
  // in each of three.
  std::optional<Assembly> decode_scrfd() {
    const int anchors = std::ranges::min(outputs(), {}, &GridOutput::channels).channels;
    auto places = match({1, box_values, landmark_values}, anchors);
    places = places ? places : match({1, box_values}, anchors);
    const bool is_usual = anchors == 2 || (anchors == 1 && grids_.size() == 5);
    if (!places || !may_be("scrfd") || (!is_usual && family_ == nullptr)) {
      return std::nullopt;
    }
    GridDecoder decoder(graph_, grids_, anchors, false);
    Assembly assembly = finish(decoder, "scrfd", BoxEncoding::anchors,
                               {decoder.boxes_from_distances(decoder.table(places->at(1)), 0),
                                probabilities(decoder, places->at(0))});
    if (places->size() > 2) {
      assembly.points = as_keypoints(graph_, decoder.places(decoder.table(places->at(2))), 2);
    }
    // The one with five grids is also trained to find people.
    assembly.label = anchors == 2 ? "face" : "";
    return assembly;
  }

  // One layer gives four distributions, another the classes, and perhaps a third keypoints. They
  // are one output, or the first two are apart, and perhaps followed by a sum of the scores.
  std::optional<Assembly> decode_yolov8() {
    constexpr int bins = 64;
    const GridOutput& first = outputs().front();
    const bool is_joined = outputs().size() == 1;
    const bool has_shapes = is_joined ? first.channels > bins
                                      : first.channels == bins && outputs().size() <= 3 &&
                                            (outputs().size() == 2 || has_sum_of_scores());
    if (!has_shapes || first.anchors > 1 || !may_be("yolov8")) {
      return std::nullopt;
    }
    const Formula side = trace(first, 0);
    const Formula score = is_joined ? trace(first, bins) : trace(outputs()[1], 0);
    if (!is_logit(side) || layer_of(side) != layer_of(trace(first, bins - 1)) ||
        layer_of(score) == graph::no_value || layer_of(score) == layer_of(side)) {
      return std::nullopt;
    }
    const auto classes = static_cast<int>(graph_.shape(layer_of(score))[1]);
    const int rest = (is_joined ? first.channels - bins : outputs()[1].channels) - classes;
    // An even number could be points without scores, or the weights of masks.
    if (rest != 0 && (!is_joined || rest % 6 != 3 || !is_logit(trace(first, first.channels - 1)))) {
      return std::nullopt;
    }
    GridDecoder decoder(graph_, grids_, 1, false);
    const ValueId table = decoder.table(0);
    const ValueId distances = decoder.distances_from_distributions(decoder.slice(table, 0, bins));
    const ValueId scores = is_joined ? decoder.slice(table, bins, classes) : decoder.table(1);
    Assembly assembly = finish(
        decoder, "yolov8", BoxEncoding::anchors,
        {decoder.boxes_from_distances(distances, 0.5F), as_probabilities(decoder, scores, score)});
    if (rest > 0) {
      const ValueId points = decoder.scored_points(decoder.slice(table, bins + classes, rest));
      assembly.points = as_keypoints(graph_, points, 3);
    }
    assembly.remarks = {"its grids are decoded here"};
    return assembly;
  }

  // An angle would come straight from a layer of its own.
  bool has_sum_of_scores() {
    const ValueId layer = layer_of(trace(outputs()[2], 0));
    return outputs()[2].channels == 1 &&
           (layer == graph::no_value || layer == layer_of(trace(outputs()[1], 0)));
  }

  // Whether one layer gives all values of three anchors, as logits or else as their sigmoids.
  template <typename Trace>
  bool is_raw_yolov5(int values, const Trace& trace_value) {
    const Formula first = trace_value(0);
    const ValueId layer = layer_of(first);
    if (values <= box_values + 1 || layer == graph::no_value || !may_be("yolov5") ||
        graph_.shape(layer)[1] != std::int64_t{yolov5_anchors} * values) {
      return false;
    }
    for (int index = 0; index < values; ++index) {
      const Formula own = trace_value(index);
      const graph::Term* term = own.only(is_logit(first) ? Kind::logit : Kind::share);
      if (term == nullptr || term->weight != 1 || own.constant != 0 ||
          term->filter != graph::Filter{layer, index}) {
        return false;
      }
    }
    return true;
  }

  std::optional<Assembly> decode_yolov5_grids() {
    const GridOutput& output = outputs().front();
    const int values = output.channels / yolov5_anchors;
    if (outputs().size() != 1 ||
        !is_raw_yolov5(values, [&](int index) { return trace(output, index); })) {
      return std::nullopt;
    }
    const bool by_anchor = output.anchors != 0 && trace(output, values).terms.size() == 1 &&
                           trace(output, values).terms[0].filter.index == 0;
    GridDecoder decoder(graph_, grids_, yolov5_anchors, by_anchor);
    return decode_yolov5(decoder, decoder.table(0), trace(output, 0), false);
  }

  // As YOLOv5-Lite gives it: all grids in one table.
  std::optional<Assembly> decode_yolov5_table() {
    const ValueId table = graph_.outputs.front();
    const graph::Shape shape = graph_.shape(table);
    if (graph_.outputs.size() != 1 || shape.size() < 2) {
      return std::nullopt;
    }
    const auto values = static_cast<int>(shape.back());
    const auto trace_row = [&](std::int64_t row, int index = 0) {
      return tracer_.trace(table, row * values + index);
    };
    const std::int64_t all_rows = graph::element_count(shape) / values;
    std::int64_t rows = 0;
    for (int stride = tasks::finest_grid_stride; rows < all_rows; stride *= 2) {
      const Grid grid = make_grid(size_, stride);
      const ValueId layer = layer_of(trace_row(rows));
      if (stride > max_input_side || layer == graph::no_value ||
          graph_.shape(layer) !=
              graph::Shape{1, std::int64_t{yolov5_anchors} * values, grid.rows, grid.columns}) {
        return std::nullopt;
      }
      grids_.push_back(grid);
      rows += std::int64_t{yolov5_anchors} * grid.cells();
    }
    if (rows != all_rows ||
        !is_raw_yolov5(values, [&](int index) { return trace_row(0, index); })) {
      return std::nullopt;
    }
    const Formula first = trace_row(0);
    const Formula second = trace_row(1);
    const bool by_anchor = second.terms.size() == 1 && second.terms[0].filter.index == 0;
    GridDecoder decoder(graph_, grids_, yolov5_anchors, by_anchor);
    const bool is_lite_on_coco = !is_logit(first) &&
                                 grids_.size() * yolov5_anchors * 2 == coco_anchors.size() &&
                                 values == box_values + 1 + coco_classes;
    return decode_yolov5(decoder,
                         graph_.add_node("rows", graph::Reshape{}, {table}, {1, rows, values}),
                         first, is_lite_on_coco);
  }

  Assembly decode_yolov5(GridDecoder& decoder, ValueId table, const Formula& first,
                         bool is_lite_on_coco) {
    const bool uses_coco_anchors = is_lite_on_coco && !model_.metadata.contains("anchors");
    const ValueId anchors = decoder.anchor_sizes(
        uses_coco_anchors ? std::vector<float>(coco_anchors.begin(), coco_anchors.end())
                          : stated_anchors());
    if (is_logit(first)) {
      refuse_darknet();
    }
    table = as_probabilities(decoder, table, first);
    const ValueId offsets =
        decoder.compute({decoder.slice(table, 0, 2)},
                        {{Function::multiply, -1, 2}, {Function::subtract, -1, 0.5F}});
    const ValueId sizes = decoder.compute(
        {decoder.slice(table, 2, 2), anchors},
        {{Function::multiply, -1, 2}, {Function::power, -1, 2}, {Function::multiply, 1}});
    const ValueId scores = decoder.slice(table, box_values, decoder.columns(table) - box_values);
    Assembly assembly =
        finish(decoder, "yolov5", BoxEncoding::pixels, {decoder.places(offsets), sizes, scores});
    assembly.remarks = {
        uses_coco_anchors ? "its grids are decoded here, with YOLOv5's anchors for COCO; if it was "
                            "trained with others, give those as `anchors` in its metadata"
                          : "its grids are decoded here, with the anchors that it states"};
    return assembly;
  }

  std::vector<float> stated_anchors() const {
    const auto found = model_.metadata.find("anchors");
    std::vector<float> sizes = numbers_in(found == model_.metadata.end() ? "" : found->second);
    const std::size_t count = grids_.size() * yolov5_anchors * 2;
    // A checkpoint also holds them in cells, which are far smaller numbers.
    if (sizes.size() != count || !(std::ranges::min(sizes) > 0) ||
        !(std::ranges::max(sizes) > static_cast<float>(grids_.back().stride) / 2)) {
      throw UsageError(fmt::format(
          "its boxes are not decoded: no grid of anchors is added to them. If it is a YOLOv5 or a "
          "YOLOv7, set `anchors` in its metadata to the {} numbers that it was trained with: "
          "widths "
          "and heights in pixels, from the finest grid on. Or export it with the decoding left in",
          count));
    }
    return sizes;
  }

  // YOLOv3 and YOLOv4 have the same logits, and take an exponential for a size.
  void refuse_darknet() const {
    const auto is_theirs = [](const graph::OnnxNode& node) {
      return is_one_of(node, {"LeakyRelu", "Mish", "Softplus"});
    };
    if (family_ == nullptr && std::ranges::any_of(model_.nodes, is_theirs)) {
      throw UsageError(
          "its boxes are not decoded, and it may be a YOLOv3 or a YOLOv4, which must be exported "
          "with their decoding; set model.family to yolov5 if it is a YOLOv5 or a YOLOv7");
    }
  }

  graph::Graph& graph_;
  const graph::OnnxModel& model_;
  const Family* family_;
  graph::Tracer tracer_;
  InputSize size_;
  std::vector<Grid> grids_;
};

}  // namespace

std::optional<Assembly> decode_grids(graph::Graph& graph, const graph::OnnxModel& model,
                                     const Signature& signature, const Family* family) {
  return RawHead(graph, model, signature, family).decode();
}

}  // namespace saccade::model
