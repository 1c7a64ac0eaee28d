#include "model/crop_task.h"

#include <algorithm>
#include <array>

#include "base/encoding/unicode.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "graph/features.h"
#include "graph/onnx/inner_nms.h"

namespace saccade::model {
namespace {

bool is_table(const graph::Port& port) {
  return port.shape.size() == 3 && port.shape[1] != 1 && port.shape[2] != 1;
}

bool claims_boxes(const graph::OnnxFile& file) {
  const auto task = file.metadata().find("task");
  return task != file.metadata().end() &&
         std::ranges::count(std::array{"detect", "segment", "pose", "obb"}, task->second) > 0;
}

// A detector's rows hold a box too, so no softmax covers a whole one.
bool gives_symbols(const graph::OnnxModel& model, std::span<const graph::Port> outputs) {
  return std::ranges::count_if(outputs, is_table) == 1 &&
         std::ranges::any_of(outputs, [&](const graph::Port& port) {
           return is_table(port) && (comes_from(model, port.name, "Softmax") ||
                                     comes_from(model, port.name, "LogSoftmax"));
         });
}

bool gives_boxes(const graph::OnnxModel& model, std::span<const graph::Port> outputs) {
  const auto is_row_of_logits = [](const graph::Port& port) {
    return port.name == "logits" && port.shape.size() == 2;
  };
  if (std::ranges::any_of(outputs, is_row_of_logits) || names_features(outputs)) {
    return false;
  }
  // A head that is left undecoded has a map for each stride, or several lists.
  const auto maps =
      std::ranges::count_if(outputs, [](const graph::Port& port) { return port.shape.size() > 3; });
  return std::ranges::any_of(outputs, is_table) || find_nms(model) != nullptr || maps >= 3 ||
         outputs.size() >= 6;
}

std::vector<std::string> split_characters(std::string_view text) {
  std::vector<std::string> characters;
  while (!text.empty()) {
    const std::size_t length = std::max<std::size_t>(character_length(text), 1);
    characters.emplace_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return characters;
}

// Not trimmed, since a blank may be a symbol.
std::vector<std::string> split_symbols(std::string_view text) {
  std::vector<std::string> lines = split_lines(text);
  std::erase(lines, "");
  return lines;
}

}  // namespace

std::optional<CropTask> find_task(const graph::OnnxFile& file, const ClassifierOptions& options) {
  if (options.task) {
    return options.task;
  }
  if (!options.family.empty() || claims_boxes(file)) {
    return CropTask::detect;
  }
  const std::vector<graph::Port> outputs = declared_outputs(file.model());
  if (!options.alphabet.empty() || file.metadata().contains(tasks::paddle_symbols_key) ||
      gives_symbols(file.model(), outputs)) {
    return CropTask::text;
  }
  return gives_boxes(file.model(), outputs) ? std::optional(CropTask::detect) : std::nullopt;
}

void check_keys(const ClassifierOptions& options, CropTask task) {
  if (!options.alphabet.empty() && task != CropTask::text) {
    throw UsageError("only a text reader has an `alphabet`; leave it out, or set `task: text`");
  }
  if (!options.family.empty() && task != CropTask::detect) {
    throw UsageError("only a detector has a `family`; leave it out, or set `task: detect`");
  }
  if (task == CropTask::embed && (!options.labels.empty() || options.confidence > 0)) {
    throw UsageError("an embedder has no `labels` or `confidence`; leave them out");
  }
  if (!options.alphabet.empty() && !options.labels.empty()) {
    throw UsageError("give a reader's symbols as `alphabet` or in `labels`, not both");
  }
}

bool names_features(std::span<const graph::Port> outputs) {
  return std::ranges::any_of(outputs, [](const graph::Port& port) {
    return port.name == "pooler_output" || port.name == "last_hidden_state" ||
           lower_case(port.name).find("embed") != std::string::npos;
  });
}

tasks::Alphabet find_alphabet(const graph::OnnxFile& file, const ClassifierOptions& options) {
  constexpr std::size_t size_limit = 1 << 24;
  tasks::Alphabet alphabet{split_characters(options.alphabet), "its alphabet"};
  if (!options.labels.empty()) {
    alphabet = {split_symbols(read_text_file(options.labels, size_limit)), options.labels.string()};
  } else if (options.alphabet.empty() && file.metadata().contains(tasks::paddle_symbols_key)) {
    alphabet = {split_symbols(file.metadata().at(tasks::paddle_symbols_key)),
                "its 'character' metadata"};
  }
  if (alphabet.symbols.empty()) {
    throw UsageError(
        "it does not say what its symbols are; set its `alphabet`, such as "
        "\"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_\" for fast-plate-ocr, or `labels` to a file with "
        "one on each line");
  }
  return alphabet;
}

}  // namespace saccade::model
