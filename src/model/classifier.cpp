#include "model/classifier.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/labels.h"
#include "base/storage/about_file.h"
#include "base/text.h"
#include "graph/features.h"
#include "graph/passes/passes.h"
#include "model/families/classifier_hints.h"
#include "tasks/classify/features.h"
#include "tasks/classify/recognition.h"

namespace saccade::model {
namespace {

constexpr std::string_view detector_advice = "a detector belongs under `model`";

bool is_channels_last(const graph::Shape& shape) {
  return shape[1] != 3 && shape[3] == 3;
}

void check_task(const graph::OnnxFile& file) {
  const auto task = file.metadata().find("task");
  for (const char* other : {"detect", "segment", "pose", "obb"}) {
    if (task != file.metadata().end() && task->second == other) {
      throw UsageError(
          fmt::format("it is not a classifier: its task is '{}'; {}", other, detector_advice));
    }
  }
}

void check_input(const graph::OnnxFile& file) {
  const std::vector<graph::Port>& inputs = file.inputs();
  const auto is_picture = [](const graph::Shape& shape) {
    return shape.size() == 4 && (shape[1] == 3 || shape[1] == -1 || shape[3] == 3);
  };
  if (inputs.size() != 1 || !is_picture(inputs[0].shape) || inputs[0].integer) {
    throw UsageError(fmt::format(
        "a classifier takes one picture of real numbers, batch x 3 x height x width or batch x "
        "height x width x 3, but this network takes {}{}{}",
        inputs.size() == 1 && inputs[0].integer ? "integers: " : "", describe_ports(inputs),
        inputs.size() > 1 ? fmt::format("; {}", detector_advice) : ""));
  }
}

InputSize settle_size(const graph::Shape& shape, const std::optional<InputSize>& wanted,
                      InputSize usual) {
  const std::size_t down = is_channels_last(shape) ? 1 : 2;
  const auto side = [](std::int64_t fixed, int otherwise) {
    const std::int64_t length = fixed >= 0 ? fixed : otherwise;
    if (length < 1 || length > max_input_side) {
      throw UsageError(fmt::format("its input has a side of {} pixels; the range is 1 to {}",
                                   length, max_input_side));
    }
    return static_cast<int>(length);
  };
  const InputSize size{side(shape[down + 1], wanted.value_or(usual).width),
                       side(shape[down], wanted.value_or(usual).height)};
  if (wanted && *wanted != size) {
    throw UsageError(
        fmt::format("its input is fixed at {}x{}; leave out the classifier's size, or export it "
                    "with open sizes",
                    size.width, size.height));
  }
  return size;
}

// What the graph does to its input counts only where the file's maker says nothing.
void settle_colours(ClassifierHints& hints, const graph::Graph& graph) {
  if (!hints.colour_origin.empty()) {
    return;
  }
  hints.colour_origin = "ImageNet's mean and deviation";
  const Colours own = InputStage(graph).colours(hints.colours);
  if (own.mean == Colour{}) {
    hints.colours = own;
    hints.colour_origin = fmt::format("{} from 0 to {:.0f}, which it scales itself",
                                      own.blue_first ? "BGR" : "RGB", 1 / own.deviation[0]);
  }
}

InputFormat settle_input(InputSize size, Preprocessing keys, const ClassifierHints& hints) {
  const auto is_usable = [](float deviation) { return deviation > 1e-6F; };
  const auto is_finite = [](float mean) { return std::isfinite(mean); };
  if (!std::ranges::all_of(keys.deviation.value_or(hints.colours.deviation), is_usable) ||
      !std::ranges::all_of(keys.mean.value_or(hints.colours.mean), is_finite)) {
    throw UsageError(fmt::format("{} cannot be used; set the classifier's mean and deviation",
                                 hints.colour_origin));
  }
  keys.fit = keys.fit.value_or(hints.fit);
  return prepare({.width = size.width, .height = size.height, .antialias = true}, hints.colours,
                 keys);
}

// Lanes feed a graph batch x 3 x height x width, so any other gets a transposition in front.
graph::Graph compile(graph::Graph graph, const InputFormat& input, bool channels_last) {
  const graph::Shape planes{1, 3, input.height, input.width};
  graph::optimise(graph);
  if (!channels_last) {
    return graph;
  }
  if (graph.input_block != 1) {
    throw UsageError("its first layer does not read its input as height x width x 3");
  }
  const graph::ValueId picture = graph.add_value("picture", planes);
  graph.nodes.insert(graph.nodes.begin(),
                     {"channels last", graph::Transpose{{0, 2, 3, 1}}, {picture}, graph.inputs[0]});
  graph.inputs = {picture};
  graph.input_shapes = {planes};
  return graph;
}

// Either may have an output of one row, which is no row of classes.
void check_outputs(const std::vector<graph::Port>& outputs) {
  const auto is_logits = [](const graph::Port& port) {
    return port.name == "logits" && graph::is_one_row(port.shape);
  };
  if (std::ranges::any_of(outputs, is_logits)) {
    return;
  }
  for (const graph::Port& port : outputs) {
    if (port.name == "pooler_output" || port.name == "last_hidden_state" ||
        lower_case(port.name).find("embed") != std::string::npos) {
      throw UsageError(fmt::format("{} ({}); export it with its classifying head",
                                   tasks::gives_features, describe_ports(outputs)));
    }
  }
  if (std::ranges::any_of(outputs, [](const graph::Port& port) {
        return port.shape.size() == 3 && !graph::is_one_row(port.shape);
      })) {
    throw UsageError(
        fmt::format("it is not a classifier: it gives rows of boxes or the like ({}); {}",
                    describe_ports(outputs), detector_advice));
  }
}

// As in "0,tench" or "0: tench", when every line has its own number.
Labels without_numbers(Labels labels) {
  Labels bare;
  for (const std::string& label : labels) {
    const std::string number = std::to_string(bare.size());
    const std::string_view rest =
        std::string_view(label).substr(label.starts_with(number) ? number.size() : label.size());
    if (rest.size() < 2 || rest.find_first_of(",:\t") != 0) {
      return labels;
    }
    bare.emplace_back(trim(rest.substr(1)));
  }
  return bare;
}

Labels settle_labels(int count, const ClassifierHints& hints) {
  if (!hints.labels) {
    Labels numbers(count);
    std::ranges::generate(numbers, [next = 0]() mutable { return std::to_string(next++); });
    return numbers;
  }
  if (std::ssize(*hints.labels) != count) {
    throw UsageError(fmt::format(
        "it has {} classes, but {} has {} labels; set the classifier's labels to a file with one "
        "label on each line, in the order of the classes",
        count, hints.label_origin, hints.labels->size()));
  }
  return *hints.labels;
}

std::string describe(const Model& network, const ClassifierOptions& options,
                     const ClassifierHints& hints) {
  return fmt::format("{}: input {}x{}, {} {}, {}", network.name, network.input.width,
                     network.input.height, network.labels.size(),
                     hints.labels ? "labels" : "classes without labels",
                     options.preprocessing.mean || options.preprocessing.deviation
                         ? "the config's mean or deviation"
                         : hints.colour_origin);
}

}  // namespace

Classifier read_classifier(const graph::OnnxFile& file, const ClassifierOptions& options) {
  Model network{.name = options.path.filename().string(),
                .sha256 = file.sha256(),
                .family = "classifier",
                .weight_stamps = file.weight_stamps()};
  about_file(options.path, [&] { check_task(file); });
  file.check();
  ClassifierHints hints = about_file(options.path, [&] {
    check_input(file);
    ClassifierHints found = find_hints(file, options);
    if (!options.labels.empty()) {
      found.labels = without_numbers(read_labels(options.labels));
      found.label_origin = options.labels.string();
    }
    found.size = settle_size(file.inputs()[0].shape, options.size, found.size);
    return found;
  });
  const InputSize size = hints.size;
  const bool channels_last = is_channels_last(file.inputs()[0].shape);
  graph::Graph graph =
      file.import_one_sample(channels_last ? graph::Shape{1, size.height, size.width, 3}
                                           : graph::Shape{1, 3, size.height, size.width});
  about_file(options.path, [&] {
    settle_colours(hints, graph);
    network.input = settle_input(size, options.preprocessing, hints);
    network.graph = compile(std::move(graph), network.input, channels_last);
    network.graph.precision = options.precision;
    check_outputs(output_ports(network.graph));
    const tasks::ClassHead head = tasks::recognise_classifier(
        network.graph, file.model(), hints.labels ? hints.labels->size() : 0);
    network.head = head;
    network.labels = settle_labels(head.classes, hints);
  });
  std::string description = describe(network, options, hints);
  return {std::move(network), std::move(description)};
}

Classifier load_classifier(const ClassifierOptions& options) {
  return read_classifier(graph::OnnxFile(options.path, graph::OnnxFile::Checking::later), options);
}

void check_classes(const ClassifierOptions& options, std::span<const std::string> labels) {
  for (const std::string& wanted : options.classes) {
    if (find_classes(labels, wanted).empty()) {
      throw UsageError("no model has a class named " + describe_unknown_label(labels, wanted));
    }
  }
}

}  // namespace saccade::model
