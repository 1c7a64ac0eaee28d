#include "model/model.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/storage/about_file.h"
#include "base/text.h"
#include "graph/onnx/inner_nms.h"
#include "graph/passes/passes.h"
#include "model/families/assembly.h"
#include "model/families/feeding.h"
#include "model/families/other_kinds.h"
#include "model/families/picture.h"
#include "model/families/selection.h"
#include "model/families/table.h"
#include "model/input_shapes.h"
#include "model/labels.h"
#include "model/store/fetch.h"
#include "tasks/task.h"

namespace saccade::model {
namespace {

// A network that chooses its own rows may not show how many classes it has.
constexpr int most_unnamed_classes = 1000;

// Read once: a later shape of input must have the same labels, whatever has become of the file.
using LabelFile = std::optional<Labels>;

// The family cannot be recognised before the network has a size.
InputSize usual_size(const graph::OnnxFile& file, const graph::GraphFeatures& features,
                     const Family* family) {
  if (family == nullptr) {
    const bool from_transformers = image_port(file).name == "pixel_values";
    if (features.proposes_queries) {
      family = &find_family(features.stem == graph::Stem::patches ? "rf-detr" : "rt-detr");
    } else {
      family = &find_family(from_transformers ? "detr" : "yolov5");
    }
  }
  return {family->input.width, family->input.height};
}

std::optional<int> count_named_classes(const graph::OnnxFile& file) {
  try {
    const std::optional<Labels> labels = metadata_labels(file.metadata());
    return labels ? std::optional(static_cast<int>(labels->size())) : std::nullopt;
  } catch (const UsageError&) {
    // A label file may yet stand in for them.
    return std::nullopt;
  }
}

// Leaves the graph with only the outputs that are read. Three lists become one table.
void keep_head(Model& detector, const Head& head) {
  graph::Graph& graph = detector.graph;
  const graph::ValueId scores = graph.outputs[head.score_output];
  const graph::ValueId boxes = graph.outputs[head.box_output];
  if (head.class_output) {
    const auto column = [&](graph::ValueId list) {
      const graph::ValueId made =
          graph.add_node(graph.values[list].name, graph::Reshape{}, {list}, {1, head.rows, 1});
      graph.values[made].integer = graph.values[list].integer;
      return made;
    };
    const std::vector parts{boxes, column(scores), column(graph.outputs[*head.class_output])};
    graph.outputs = {graph.add_node("detections", graph::Concat{2}, parts, {1, head.rows, 6})};
  } else if (scores == boxes) {
    graph.outputs = {scores};
  } else {
    graph.outputs = {scores, boxes};
    detector.boxes().box_output = 1;
  }
}

Classes settle_classes(Head& head, const Family& family, const graph::OnnxFile& file,
                       std::optional<Labels> given, const std::filesystem::path& label_file) {
  if (head.classes == 0 && given && !given->empty()) {
    head.classes = static_cast<int>(given->size());
  } else if (head.classes == 0) {
    log::warning("{}: it does not say what its classes are, so they get numbers; set model.labels",
                 file.path().string());
    head.classes = most_unnamed_classes;
  }
  // RF-DETR trains one logit more than it has classes, and never uses the last.
  const bool has_spare =
      family.name == "rf-detr" && given && std::ssize(*given) + 1 == head.classes;
  Classes classes =
      name_classes(head.classes - (has_spare ? 1 : 0), family.is_transformer(), std::move(given),
                   label_file.empty() ? "its metadata" : label_file.string());
  classes.ids.resize(head.classes, -1);
  return classes;
}

void describe_input(Model& detector, const Family& family, const graph::OnnxFile& file,
                    InputSize size, const Preprocessing& keys) {
  const InputStage stage(detector.graph);
  const Colours colours = stage.colours(usual_colours(file, family.colours));
  detector.input = prepare(family.input, colours, keys);
  detector.input.width = size.width;
  detector.input.height = size.height;
  if (!keys.deviation) {
    stage.check_weights(detector.input);
  }
  if (colours != family.colours || keys != Preprocessing{}) {
    detector.remarks.push_back(
        fmt::format("it {}gets {}", colours != family.colours ? "prepares its own input, and " : "",
                    describe_pixels(detector.input)));
  }
}

// Leaves the graph with only the outputs that are read.
Assembly find_detections(Model& detector, const graph::OnnxModel& model, const Signature& signature,
                         const Family* family, bool has_task) {
  if (!has_task) {
    for (const auto assemble : {decode_grids, join_lists}) {
      if (std::optional<Assembly> assembly = assemble(detector.graph, model, signature, family)) {
        return std::move(*assembly);
      }
    }
    refuse_other_kinds(model, signature.outputs);
  }
  family = family != nullptr ? family : &recognize_family(signature);
  Assembly assembly{family, find_head(*family, signature)};
  keep_head(detector, assembly.head);
  return assembly;
}

void describe_ends(Model& detector, Assembly& assembly, const Signature& signature,
                   const graph::OnnxFile& file, const ModelOptions& options,
                   LabelFile& label_file) {
  const Family& family = *assembly.family;
  Head& head = assembly.head;
  if (!options.labels.empty() && !label_file) {
    label_file = read_labels(options.labels);
  }
  std::optional<Labels> given = label_file ? label_file : metadata_labels(file.metadata());
  if (!given && !assembly.label.empty()) {
    given = Labels{std::string(assembly.label)};
  }
  if (!assembly.is_decoded_here) {
    confirm_head(detector.graph, assembly, signature,
                 given ? std::optional<int>(given->size()) : std::nullopt);
  }
  detector.remarks = assembly.remarks;
  Classes classes = settle_classes(head, family, file, std::move(given), options.labels);
  describe_input(detector, family, file, {signature.width, signature.height},
                 options.preprocessing);
  // Ultralytics' RT-DETR, which alone gives fractions, is as lenient as its YOLOs.
  const bool lenient =
      head.encoding == BoxEncoding::fractions || head.encoding == BoxEncoding::chosen_fractions;
  detector.default_confidence = (lenient ? find_family("yolov8") : family).confidence;
  detector.family = family.name;
  detector.labels = std::move(classes.labels);
  detector.boxes().class_ids = std::move(classes.ids);
  detector.boxes().format = {.encoding = head.encoding,
                             .rows = head.rows,
                             .classes = head.classes,
                             .input_width = signature.width,
                             .input_height = signature.height,
                             .confidence = options.confidence.value_or(detector.default_confidence),
                             .iou = options.iou,
                             .max_detections = options.max_detections,
                             .transposed = head.transposed};
}

void add_extras(Model& detector, const tasks::ExtraOutput& extras) {
  detector.boxes().extra_output = static_cast<int>(detector.graph.outputs.size());
  detector.boxes().format.extra = extras.format;
  detector.graph.outputs.push_back(extras.value);
  if (extras.prototypes != graph::no_value) {
    detector.boxes().prototype_output = static_cast<int>(detector.graph.outputs.size());
    detector.graph.outputs.push_back(extras.prototypes);
  }
}

Model read_at_size(const graph::OnnxFile& file, const ModelOptions& options,
                   LabelFile& label_file) {
  const graph::OnnxFile fed = with_planar_picture(file);
  const Family* family = options.family.empty() ? nullptr : &find_family(options.family);
  const std::filesystem::path& path = file.path();
  const graph::OnnxModel& model = fed.model();
  const graph::GraphFeatures features = examine(model);
  const tasks::Task* task = tasks::find_task(model);
  const InputSize exported = about_file(path, [&] {
    task != nullptr ? refuse_inner_nms(model) : refuse_other_kinds(model, declared_outputs(model));
    return exported_size(fed, options.size, usual_size(fed, features, family));
  });
  Model detector{.name = options.name,
                 .sha256 = file.sha256(),
                 .graph = compile_detector(fed, exported, options.size),
                 .weight_stamps = file.weight_stamps()};

  tasks::ExtraOutput extras;
  if (task != nullptr) {
    extras = about_file(path, [&] { return task->split(detector.graph, model); });
  }
  const InputSize size = options.size.value_or(exported);
  const std::vector<graph::Port> outputs = output_ports(detector.graph);
  const Signature signature{size.width, size.height, outputs, count_named_classes(file), features};
  about_file(path, [&] {
    Assembly assembly = find_detections(detector, model, signature, family, task != nullptr);
    describe_ends(detector, assembly, signature, file, options, label_file);
    if (task == nullptr) {
      extras = assembly.points;
    } else if (assembly.points.value != graph::no_value) {
      throw UsageError(fmt::format(
          "its task is {}, but its rows hold more keypoints than its metadata says", task->name));
    }
  });
  if (extras.value != graph::no_value) {
    add_extras(detector, extras);
  }
  if (task != nullptr) {
    detector.remarks.insert(detector.remarks.begin(), fmt::format("its task is {}", task->name));
  }
  detector.boxes().class_thresholds =
      class_thresholds(options, detector.labels, detector.default_confidence);
  detector.graph.precision = options.precision;
  graph::optimise(detector.graph);
  return detector;
}

// A transformer's answers depend on how much of its input the picture fills.
bool has_padding_to_spare(const Model& detector) {
  return (detector.input.fit == Fit::centred || detector.input.fit == Fit::top_left) &&
         !find_family(detector.family).is_transformer();
}

// Its rows must be the cells of the input, or the best of those, and be read as they were.
void confirm_reshaped(const Model& reshaped, const Model& own, bool ranks_cells) {
  const auto reading = [](const Model& model) {
    const tasks::OutputFormat& format = model.boxes().format;
    return std::tie(model.family, model.labels, format.encoding, format.classes, format.transposed,
                    format.extra.kind, format.extra.values);
  };
  if (reading(reshaped) != reading(own) ||
      (reshaped.boxes().format.rows >= own.boxes().format.rows && !ranks_cells)) {
    throw UsageError("its outputs do not follow its input's size");
  }
}

std::shared_ptr<InputShapes> make_shapes(Model own, const graph::OnnxFile& file,
                                         const ModelOptions& options, const LabelFile& label_file) {
  own.graph = {};
  const InputFormat input = own.input;
  return std::make_shared<InputShapes>(input, [=, own = std::move(own)](InputSize size) {
    const bool is_own = size == InputSize{input.width, input.height};
    ModelOptions sized = options;
    sized.size = is_own ? std::nullopt : std::optional(size);
    LabelFile labels = label_file;
    Model model = read_at_size(file, sized, labels);
    if (!is_own) {
      confirm_reshaped(model, own, examine(file.model()).tail_ranks);
    }
    return model;
  });
}

}  // namespace

ModelOptions locate_model(ModelOptions options) {
  if (options.path.empty()) {
    const FetchedModel model = fetch_model(options.name);
    options.name = model.name;
    options.path = model.path;
    options.family = options.family.empty() ? model.family : options.family;
  } else {
    options.name = options.path.filename().string();
  }
  return options;
}

graph::OnnxFile open_detector(const std::filesystem::path& path) {
  graph::OnnxFile file(path, graph::OnnxFile::Checking::later);
  std::optional<graph::OnnxModel> cut = cut_before_nms(file.model());
  if (!cut) {
    return file;
  }
  log::info("{}: its own NMS is left out; model.confidence and model.iou apply", path.string());
  return file.with_model(std::move(*cut));
}

Model read_detector(const graph::OnnxFile& file, const ModelOptions& options) {
  LabelFile label_file;
  return read_at_size(file, options, label_file);
}

Model load_detector(const ModelOptions& options) {
  // A mistyped family is reported before any long download.
  if (!options.family.empty()) {
    find_family(options.family);
  }
  const ModelOptions located = locate_model(options);
  const graph::OnnxFile file = open_detector(located.path);
  LabelFile label_file;
  Model detector = read_at_size(file, located, label_file);
  if (!options.size && has_padding_to_spare(detector)) {
    detector.shapes = make_shapes(detector, file, located, label_file);
  }
  if (!detector.remarks.empty()) {
    log::info("{}: {}", located.path.string(), join(detector.remarks, "; "));
  }
  return detector;
}

}  // namespace saccade::model
