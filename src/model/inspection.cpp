#include "model/inspection.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "graph/onnx/onnx_model.h"
#include "model/any_network.h"
#include "model/classifier.h"
#include "model/crop_task.h"
#include "model/families/family.h"
#include "model/families/feeding.h"
#include "model/families/other_kinds.h"
#include "model/families/picture.h"
#include "model/labels.h"
#include "model/model.h"
#include "tasks/classify/features.h"

namespace saccade::model {
namespace {

std::int64_t count_parameters(const graph::OnnxModel& model) {
  std::int64_t count = 0;
  const auto add = [&](const graph::TensorPtr& tensor) {
    count += tensor ? std::ssize(tensor->reals) : 0;
  };
  for (const auto& [name, tensor] : model.constants) {
    add(tensor);
  }
  for (const graph::OnnxNode& node : model.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      add(attribute.tensor);
    }
  }
  return count;
}

// Notes why the step failed, once and without the path. Returns whether it succeeded.
template <typename Step>
bool attempt(Inspection& inspection, const Step& step) {
  try {
    step();
    return true;
  } catch (const UsageError& error) {
    const std::string prefix = inspection.path.string() + ": ";
    std::string_view message = error.what();
    message.remove_prefix(message.starts_with(prefix) ? prefix.size() : 0);
    for (const std::string& line : split_lines(message)) {
      if (std::ranges::count(inspection.faults, trim(line)) == 0) {
        inspection.faults.emplace_back(trim(line));
      }
    }
    return false;
  }
}

void note_detector(Inspection& inspection, Model detector) {
  inspection.family = detector.family;
  inspection.kind = find_family(detector.family).members;
  inspection.size = {detector.input.width, detector.input.height};
  inspection.pixels = describe_pixels(detector.input);
  inspection.remarks = std::move(detector.remarks);
  inspection.confidence = detector.default_confidence;
  inspection.flops = graph::count_flops(detector.graph);
  inspection.labels = std::move(detector.labels);
}

// A network that is refused as a detector may still compile.
void note_network(Inspection& inspection, const graph::OnnxFile& file,
                  std::optional<InputSize> wanted) {
  InputSize size;
  Inspection ignored;
  const bool takes_picture = attempt(ignored, [&] { size = size_of_other_network(file, wanted); });
  if (!takes_picture) {
    attempt(inspection, [&] { file.check(); });
    return;
  }
  inspection.size = size;
  attempt(inspection, [&] {
    const graph::Graph graph = compile_detector(file, size, {});
    inspection.flops = graph::count_flops(graph);
    inspection.outputs = output_ports(graph);
  });
}

void note_as(Inspection& inspection, const graph::OnnxFile& file, const ModelOptions& options,
             std::optional<CropTask> task) {
  attempt(inspection, [&] {
    const Classifier stage = read_classifier(file, {.path = options.path,
                                                    .labels = options.labels,
                                                    .size = options.size,
                                                    .preprocessing = options.preprocessing,
                                                    .task = task});
    const Model& network = stage.network;
    inspection.size = {network.input.width, network.input.height};
    inspection.flops = inspection.flops.value_or(graph::count_flops(network.graph));
    inspection.pixels = describe_pixels(network.input);
    inspection.remarks = {"under `classifiers` it is " + stage.description};
  });
}

// A second stage has a use of its own, so only what hinders that is a fault.
void note_second_stage(Inspection& inspection, const graph::OnnxFile& file,
                       const ModelOptions& options) {
  inspection.faults.clear();
  attempt(inspection, [&] { file.check(); });
  note_as(inspection, file, options, std::nullopt);
  if (!inspection.faults.empty() && inspection.faults.back().starts_with(tasks::gives_features)) {
    inspection.kind = "a network that gives only features";
    note_as(inspection, file, options, CropTask::embed);
  }
}

// The outputs that a file declares may tell the family of a network that does not compile.
void note_likely_family(Inspection& inspection, const graph::OnnxFile& file) {
  std::vector<graph::Port> outputs = inspection.outputs;
  for (graph::Port& output : outputs) {
    if (output.shape.empty() || std::count(output.shape.begin() + 1, output.shape.end(), -1) > 0) {
      return;
    }
    output.shape[0] = 1;
  }
  const InputSize size = inspection.size.value_or(InputSize{1, 1});
  Signature signature{size.width, size.height, outputs, {}, examine(file.model())};
  if (!inspection.labels.empty()) {
    signature.named_classes = static_cast<int>(inspection.labels.size());
  }
  Inspection ignored;
  attempt(ignored, [&] {
    refuse_other_kinds(file.model(), outputs);
    const Family& family = recognize_family(signature);
    inspection.family = family.name;
    inspection.kind = family.members;
  });
}

}  // namespace

Inspection inspect_model(const ModelOptions& options) {
  const ModelOptions located = locate_model(options);
  const graph::OnnxFile file = open_detector(located.path);
  const graph::OnnxFile fed = with_planar_picture(file);
  const graph::OnnxModel& model = file.model();
  Inspection inspection{.path = located.path,
                        .sha256 = file.sha256(),
                        .opset = model.opset,
                        .inputs = model.inputs,
                        .outputs = declared_outputs(model),
                        .parameters = count_parameters(model)};
  for (const graph::OnnxNode& node : model.nodes) {
    ++inspection.operators[node.type];
  }
  inspection.kind = find_other_kind(model, inspection.outputs).value_or("");
  if (attempt(inspection, [&] { note_detector(inspection, read_detector(file, located)); })) {
    // The detector's own outputs may have been converted or joined.
    const auto is_settled = [](const graph::Port& output) {
      return !output.shape.empty() && output.shape[0] == 1 &&
             std::ranges::count(output.shape, -1) == 0;
    };
    if (located.size || !std::ranges::all_of(inspection.outputs, is_settled)) {
      const InputSize size =
          exported_size(fed, located.size, inspection.size.value_or(InputSize{}));
      inspection.outputs = output_ports(compile_detector(fed, size, located.size));
    }
    return inspection;
  }
  attempt(inspection, [&] {
    inspection.labels = located.labels.empty() ? metadata_labels(model.metadata).value_or(Labels{})
                                               : read_labels(located.labels);
  });
  note_network(inspection, fed, located.size);
  inspection.kind = find_other_kind(model, inspection.outputs).value_or("");
  note_likely_family(inspection, file);
  const bool reads_text = find_task(file, {}) == CropTask::text;
  if (reads_text) {
    inspection.family.clear();
    inspection.kind = "a text reader";
  }
  if (reads_text || inspection.kind == classifier_kind) {
    note_second_stage(inspection, file, located);
  }
  return inspection;
}

}  // namespace saccade::model
