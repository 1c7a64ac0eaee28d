#include "model/detector.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/about_file.h"
#include "base/error.h"
#include "graph/onnx_file.h"
#include "model/anatomy.h"
#include "model/family.h"
#include "model/fetch.h"
#include "model/labels.h"
#include "model/selection.h"

namespace saccade::model {
namespace {

FetchedModel locate(const ModelOptions& options) {
  if (options.path.empty()) {
    return fetch_model(options.name);
  }
  return {.name = options.path.filename().string(), .path = options.path};
}

std::optional<Labels> metadata_list(const graph::OnnxFile& file, const std::string& key) {
  const auto found = file.metadata().find(key);
  return found == file.metadata().end() ? std::nullopt : parse_names(found->second);
}

const graph::Port& image_port(const graph::OnnxFile& file) {
  if (file.inputs().size() != 1) {
    throw UsageError(fmt::format("a detector takes one picture, but this network has {} inputs",
                                 file.inputs().size()));
  }
  const graph::Port& port = file.inputs().front();
  if (port.integer) {
    throw UsageError(fmt::format(
        "its input '{}' is not floating-point; export it with an FP32 or FP16 input", port.name));
  }
  if (port.shape.size() != 4 || (port.shape[1] != 3 && port.shape[1] != -1)) {
    throw UsageError(
        fmt::format("its input '{}' is {}, but a detector takes batch x 3 x height x width",
                    port.name, graph::to_string(port.shape)));
  }
  if (port.shape[0] > 1) {
    throw UsageError(fmt::format(
        "its batch size is fixed at {}; export it with a batch of 1 or an open one, and Saccade "
        "will batch it",
        port.shape[0]));
  }
  return port;
}

// The file's own size where it has one, then the one in its metadata, then the family's.
graph::Shape input_shape(const graph::OnnxFile& file, const Family* family) {
  const graph::Port& port = image_port(file);
  if (family == nullptr) {
    family = &find_family(port.name == "pixel_values" ? "detr" : "yolov5");
  }
  graph::Shape shape{1, 3, family->input.height, family->input.width};
  const Labels trained_size = metadata_list(file, "imgsz").value_or(Labels{});
  for (const int axis : {2, 3}) {
    if (port.shape[axis] >= 0) {
      shape[axis] = port.shape[axis];
    } else if (trained_size.size() == 2) {
      shape[axis] = std::strtoll(trained_size[axis - 2].c_str(), nullptr, 10);
    }
    if (shape[axis] < 1 || shape[axis] > max_input_side) {
      throw UsageError(fmt::format("its input has a side of {} pixels; the range is 1 to {}",
                                   shape[axis], max_input_side));
    }
  }
  return shape;
}

// YOLOX can be exported with its box decoding inside, and nothing else in it takes an exponential.
bool decodes_its_own_boxes(const graph::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const graph::Node& node) {
    const auto* chain = std::get_if<graph::Elementwise>(&node.operation);
    return chain != nullptr && std::ranges::count(chain->links, Function::exp, &Link::function) > 0;
  });
}

// YOLOX's output comes straight from its convolutions. Others with its shape scale theirs.
bool scales_its_output(const graph::Graph& graph) {
  const auto tail = std::find_if(
      graph.nodes.rbegin(), graph.nodes.rend(),
      [](const graph::Node& node) { return std::holds_alternative<graph::Conv>(node.operation); });
  return tail != graph.nodes.rend() &&
         std::any_of(graph.nodes.rbegin(), tail, [](const graph::Node& node) {
           const auto* chain = std::get_if<graph::Elementwise>(&node.operation);
           return chain != nullptr &&
                  std::ranges::count(chain->links, Function::multiply, &Link::function) > 0;
         });
}

// Sets all that follows from the family, which is recognised when it is null.
void describe_ends(Detector& detector, const Family* family, const graph::OnnxFile& file,
                   const ModelOptions& options) {
  const graph::Shape& shape = detector.graph.input_shapes.front();
  const std::vector<graph::Port> outputs = output_ports(detector.graph);
  Signature signature{static_cast<int>(shape[3]), static_cast<int>(shape[2]), outputs};
  if (const std::optional<Labels> names = metadata_list(file, "names")) {
    signature.named_classes = static_cast<int>(names->size());
  }
  if (family == nullptr) {
    family = &recognize_family(signature);
    if (family->encoding == BoxEncoding::grid && scales_its_output(detector.graph) &&
        !decodes_its_own_boxes(detector.graph)) {
      throw UsageError(
          "cannot tell its family: its output has YOLOX's shape but not its arithmetic. If each "
          "row "
          "is a centre and size in pixels, an objectness and class probabilities, set model.family "
          "to yolov5");
    }
  }
  const Head head = find_head(*family, signature);
  const bool decoded =
      family->encoding == BoxEncoding::grid && decodes_its_own_boxes(detector.graph);

  detector.family = family->name;
  detector.default_confidence = family->confidence;
  detector.input = family->input;
  detector.input.width = signature.width;
  detector.input.height = signature.height;
  detector.score_output = head.score_output;
  detector.box_output = head.box_output;
  detector.output = {.encoding = decoded ? BoxEncoding::pixels : family->encoding,
                     .rows = head.rows,
                     .classes = head.classes,
                     .input_width = signature.width,
                     .input_height = signature.height,
                     .confidence = options.confidence.value_or(family->confidence),
                     .iou = options.iou,
                     .max_detections = options.max_detections};
}

Classes find_classes(const OutputFormat& output, const graph::OnnxFile& file,
                     const std::filesystem::path& label_file) {
  const bool allow_sparse = output.encoding == BoxEncoding::queries;
  if (!label_file.empty()) {
    return name_classes(output.classes, allow_sparse, read_labels(label_file), label_file.string());
  }
  return name_classes(output.classes, allow_sparse, metadata_labels(file.metadata()),
                      "its metadata");
}

}  // namespace

Detector load_detector(const ModelOptions& options) {
  const Family* family = options.family.empty() ? nullptr : &find_family(options.family);
  const FetchedModel model = locate(options);
  if (family == nullptr && !model.family.empty()) {
    family = &find_family(model.family);
  }
  const graph::OnnxFile file(model.path);
  const graph::Shape shape = about_file(model.path, [&] { return input_shape(file, family); });

  Detector detector{.name = model.name, .sha256 = file.sha256(), .graph = file.compile({shape})};
  detector.graph.precision = options.precision;
  Classes classes = about_file(model.path, [&] {
    describe_ends(detector, family, file, options);
    return find_classes(detector.output, file, options.labels);
  });
  detector.labels = std::move(classes.labels);
  detector.class_ids = std::move(classes.ids);
  detector.least_scores = least_scores(options, detector.labels, detector.default_confidence);
  return detector;
}

}  // namespace saccade::model
