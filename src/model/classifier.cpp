#include "model/classifier.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/labels.h"
#include "base/storage/about_file.h"
#include "base/text.h"
#include "graph/features.h"
#include "graph/onnx/onnx_model.h"
#include "graph/passes/passes.h"
#include "model/crop_task.h"
#include "model/families/classifier_hints.h"
#include "model/families/picture.h"
#include "tasks/classify/features.h"
#include "tasks/classify/recognition.h"
#include "tasks/embed/recognition.h"

namespace saccade::model {
namespace {

constexpr std::string_view detector_advice = "for a detector, set `task: detect`";

// Where a file leaves its size open.
constexpr InputSize line_of_text{320, 48};
constexpr InputSize standing_person{128, 256};

void check_input(const graph::OnnxFile& file) {
  const std::vector<graph::Port>& inputs = file.inputs();
  const auto is_picture = [](const graph::Shape& shape) {
    return shape.size() == 4 && (shape[1] == 3 || shape[1] == -1);
  };
  if (inputs.size() != 1 || !is_picture(inputs[0].shape)) {
    throw UsageError(fmt::format(
        "a classifier takes one picture, batch x 3 x height x width or batch x "
        "height x width x 3, but this network takes {}{}",
        describe_ports(inputs), inputs.size() > 1 ? fmt::format("; {}", detector_advice) : ""));
  }
}

InputSize settle_size(const graph::Shape& shape, const std::optional<InputSize>& wanted,
                      InputSize usual) {
  const auto side = [](std::int64_t fixed, int otherwise) {
    const std::int64_t length = fixed >= 0 ? fixed : otherwise;
    if (length < 1 || length > max_input_side) {
      throw UsageError(fmt::format("its input has a side of {} pixels; the range is 1 to {}",
                                   length, max_input_side));
    }
    return static_cast<int>(length);
  };
  const InputSize size{side(shape[3], wanted.value_or(usual).width),
                       side(shape[2], wanted.value_or(usual).height)};
  if (wanted && *wanted != size) {
    throw UsageError(
        fmt::format("its input is fixed at {}x{}; leave out the classifier's size, or export it "
                    "with open sizes",
                    size.width, size.height));
  }
  return size;
}

// What the graph does to its input counts only where the file's maker says nothing.
void settle_colours(ClassifierHints& hints, const graph::Graph& graph,
                    const graph::OnnxFile& file) {
  if (!hints.colour_origin.empty() && !takes_integers(file)) {
    return;
  }
  hints.colour_origin = "ImageNet's mean and deviation";
  const Colours own = InputStage(graph).colours(usual_colours(file, hints.colours));
  hints.is_guess = own == imagenet_colours;
  if (own.mean == Colour{}) {
    hints.colours = own;
    hints.colour_origin = fmt::format("{} from 0 to {:.0f}, which it scales itself",
                                      own.blue_first ? "BGR" : "RGB", 1 / own.deviation[0]);
  }
}

// The maker's margin goes with the maker's fit, and keeps its share at another size.
CentreCrop settle_margin(InputSize size, const Preprocessing& keys, const ClassifierHints& hints) {
  if (hints.resized.width == 0 || hints.fit == CropFit::pad ||
      keys.fit.value_or(hints.fit) != hints.fit) {
    return {};
  }
  const auto side = [](double resized, int wanted, int usual) {
    return static_cast<int>(std::clamp(resized * wanted / std::max(usual, 1), 1.0 * wanted, 1e6));
  };
  return {side(hints.resized.width, size.width, hints.size.width),
          side(hints.resized.height, size.height, hints.size.height), hints.resized.rounds_down};
}

InputFormat settle_input(InputSize size, Preprocessing keys, const ClassifierHints& hints) {
  const auto is_usable = [](float deviation) { return deviation > 1e-6F; };
  const auto is_finite = [](float mean) { return std::isfinite(mean); };
  if (!std::ranges::all_of(keys.deviation.value_or(hints.colours.deviation), is_usable) ||
      !std::ranges::all_of(keys.mean.value_or(hints.colours.mean), is_finite)) {
    throw UsageError(fmt::format("{} cannot be used; set the classifier's mean and deviation",
                                 hints.colour_origin));
  }
  const InputFormat format{.width = size.width,
                           .height = size.height,
                           .antialias = hints.antialias,
                           .bicubic = hints.bicubic,
                           .resized = settle_margin(size, keys, hints)};
  keys.fit = keys.fit.value_or(hints.fit);
  return prepare(format, hints.colours, keys);
}

// Either may have an output of one row, which is no row of classes.
void check_outputs(const std::vector<graph::Port>& outputs) {
  const auto is_logits = [](const graph::Port& port) {
    return port.name == "logits" && graph::is_one_row(port.shape);
  };
  if (std::ranges::any_of(outputs, is_logits)) {
    return;
  }
  if (names_features(outputs)) {
    throw UsageError(
        fmt::format("{} ({}). Set `task: embed`, or export it with its classifying head",
                    tasks::gives_features, describe_ports(outputs)));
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

// Its task, and what it gives, such as "196 labels".
struct Outcome {
  CropTask task = CropTask::classify;
  std::string gives;
};

Outcome add_classes(Model& network, const graph::OnnxModel& model, std::optional<CropTask> task,
                    const ClassifierHints& hints) {
  const std::vector<graph::Port> outputs = output_ports(network.graph);
  check_outputs(outputs);
  const tasks::ClassHead head =
      tasks::recognise_classifier(network.graph, model, hints.labels ? hints.labels->size() : 0);
  network.labels = settle_labels(head.classes, hints);
  const bool has_several = graph::element_count(outputs[head.output].shape) > 1;
  const bool is_multilabel =
      task ? task == CropTask::multilabel
           : hints.is_multilabel || comes_from(model, model.outputs[head.output], "Sigmoid");
  const std::string gives =
      fmt::format("{} {}", head.classes, hints.labels ? "labels" : "classes without labels");
  if (is_multilabel && (task || has_several)) {
    network.head = tasks::MultilabelHead{head};
    return {CropTask::multilabel, gives + " of which any may apply"};
  }
  network.head = head;
  return {CropTask::classify, gives};
}

Outcome add_embedding(Model& network) {
  const tasks::EmbeddingHead head = tasks::recognise_embedder(network.graph);
  network.head = head;
  return {CropTask::embed, fmt::format("a vector of {} numbers", head.length)};
}

Outcome add_text(Model& network, const graph::OnnxModel& model, const tasks::Alphabet& alphabet) {
  tasks::Reader reader = tasks::recognise_reader(network.graph, model, alphabet);
  network.head = reader.head;
  network.labels = std::move(reader.symbols);
  return {CropTask::text,
          fmt::format(fmt::runtime(reader.head.is_ctc ? "text by CTC, in {} steps of {} symbols"
                                                      : "text in {} slots of {} symbols"),
                      reader.head.steps, alphabet.symbols.size())};
}

// PaddleOCR pads a line with what it normalises to 0.
void feed_reader(Model& network, InputSize size, const Preprocessing& keys,
                 ClassifierHints& hints) {
  const bool is_ctc = std::get<tasks::TextHead>(network.head).is_ctc;
  if (is_ctc && hints.is_guess) {
    hints.colours = {{0.5F, 0.5F, 0.5F}, {0.5F, 0.5F, 0.5F}, true};
    hints.colour_origin = "BGR from -1 to 1, as for PaddleOCR";
  }
  network.input = settle_input(size, keys, hints);
  if (is_ctc && keys.fit.value_or(CropFit::pad) == CropFit::pad) {
    network.input.fit = Fit::full_height;
    network.input.padding = 128;
  }
}

ClassifierHints hints_for(const graph::OnnxFile& file, const ClassifierOptions& options,
                          std::optional<CropTask> task) {
  if (task == CropTask::text) {
    return find_reader_hints(file, options, line_of_text);
  }
  ClassifierHints hints = find_hints(
      file, options, options.name == appearance_name ? standing_person : ClassifierHints().size);
  if (!options.labels.empty()) {
    hints.labels = without_numbers(read_labels(options.labels));
    hints.label_origin = options.labels.string();
  }
  return hints;
}

std::string describe_resizing(const InputFormat& input) {
  const CentreCrop& resized = input.resized;
  return fmt::format("{}{}", input.bicubic ? ", bicubic" : "",
                     resized.width == 0 ? ""
                                        : fmt::format(", cut from the centre of {}x{}",
                                                      resized.width, resized.height));
}

std::string describe(const Model& network, const ClassifierOptions& options, const Outcome& outcome,
                     const ClassifierHints& hints) {
  const InputFormat& input = network.input;
  const bool has_keys = options.preprocessing.mean || options.preprocessing.deviation;
  return fmt::format(
      "{}: input {}x{}, {}, {}{}", network.name, input.width, input.height, outcome.gives,
      has_keys ? "the config's mean or deviation" : hints.colour_origin, describe_resizing(input));
}

// Every task but detection gives rows that need no box.
Classifier read_rows(const graph::OnnxFile& file, const ClassifierOptions& options,
                     std::optional<CropTask> task) {
  Model network{.name = options.path.filename().string(),
                .sha256 = file.sha256(),
                .family = "classifier",
                .weight_stamps = file.weight_stamps()};
  file.check();
  const graph::OnnxFile fed = with_planar_picture(file);
  InputSize size;
  ClassifierHints hints = about_file(options.path, [&] {
    check_input(fed);
    ClassifierHints found = hints_for(fed, options, task);
    size = settle_size(fed.inputs()[0].shape, options.size, found.size);
    return found;
  });
  network.graph = fed.import_one_sample({1, 3, size.height, size.width});
  const Outcome outcome = about_file(options.path, [&] {
    settle_colours(hints, network.graph, file);
    network.input = settle_input(size, options.preprocessing, hints);
    graph::optimise(network.graph);
    network.graph.precision = options.precision;
    if (task == CropTask::text) {
      Outcome text = add_text(network, file.model(), find_alphabet(file, options));
      feed_reader(network, size, options.preprocessing, hints);
      return text;
    }
    return task == CropTask::embed ? add_embedding(network)
                                   : add_classes(network, file.model(), task, hints);
  });
  std::string description = describe(network, options, outcome, hints);
  return {std::move(network), std::move(description), outcome.task};
}

Classifier read_boxes(const ClassifierOptions& options) {
  Model network = read_detector(open_detector(options.path),
                                locate_model({.path = options.path,
                                              .family = options.family,
                                              .labels = options.labels,
                                              .max_detections = 1,
                                              .size = options.size,
                                              .preprocessing = options.preprocessing,
                                              .precision = options.precision}));
  std::string description =
      fmt::format("{}: input {}x{}, a detector of the family {} with {} labels, {}", network.name,
                  network.input.width, network.input.height, network.family, network.labels.size(),
                  describe_pixels(network.input));
  return {std::move(network), std::move(description), CropTask::detect};
}

}  // namespace

Classifier read_classifier(const graph::OnnxFile& file, const ClassifierOptions& options) {
  const std::optional<CropTask> task = find_task(file, options);
  check_keys(options, task.value_or(CropTask::classify));
  return task == CropTask::detect ? read_boxes(options) : read_rows(file, options, task);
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

void check_after(const ClassifierOptions& options, CropTask earlier,
                 std::span<const std::string> labels) {
  if (earlier == CropTask::text || earlier == CropTask::embed) {
    throw UsageError(fmt::format("it is `after` {}, which gives neither a box nor a label to go by",
                                 options.after));
  }
  for (const std::string& wanted : options.classes) {
    if (find_classes(labels, wanted).empty()) {
      throw UsageError(fmt::format("its `classes` are labels of {}, which has none named {}",
                                   options.after, describe_unknown_label(labels, wanted)));
    }
  }
}

ClassifierOptions appearance_options(const std::filesystem::path& path) {
  return {
      .name = appearance_name, .path = path, .max_crops = max_crops_limit, .task = CropTask::embed};
}

std::string subject_of(const ClassifierOptions& options) {
  return options.name == appearance_name ? options.name : "classifier " + options.name;
}

}  // namespace saccade::model
