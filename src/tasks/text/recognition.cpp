#include "tasks/text/recognition.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "graph/features.h"
#include "graph/onnx/onnx_model.h"
#include "tasks/classify/recognition.h"

namespace saccade::tasks {
namespace {

std::optional<TextHead> fit_rows(const graph::Shape& shape, int symbols) {
  constexpr std::int64_t most_steps = 4096;
  const std::int64_t count = graph::element_count(shape);
  // Early fast-plate-ocr files join their slots into one row.
  const std::int64_t width = shape.size() == 3 ? shape.back() : symbols;
  const bool has_rows = shape.size() == 3 ? shape[0] == 1 || shape[1] == 1
                                          : graph::is_one_row(shape) && count % width == 0;
  if (!has_rows || width < symbols || width > symbols + 2 || count / width > most_steps) {
    return std::nullopt;
  }
  TextHead head;
  head.classes = static_cast<int>(width);
  head.steps = static_cast<int>(count / width);
  head.is_ctc = width > symbols;
  return head;
}

TextHead find_rows(const graph::Graph& graph, const Alphabet& alphabet) {
  const std::vector<graph::Port> outputs = output_ports(graph);
  const auto symbols = static_cast<int>(alphabet.symbols.size());
  std::vector<TextHead> heads;
  for (int index = 0; index < std::ssize(outputs); ++index) {
    if (const std::optional<TextHead> head = fit_rows(outputs[index].shape, symbols);
        head && !graph.values[graph.outputs[index]].integer) {
      heads.emplace_back(*head).output = index;
    }
  }
  if (heads.size() != 1) {
    throw UsageError(fmt::format(
        "{0} has {1} symbols, so one output should be 1 x slots x {1}, or for CTC 1 x steps x {2} "
        "or {3}, but this network gives {4}",
        alphabet.origin, symbols, symbols + 1, symbols + 2, describe_ports(outputs)));
  }
  return heads.front();
}

// PaddleOCR's readers take planes of real numbers. Others put the blank elsewhere, or have slots.
void confirm_ctc(const TextHead& head, const graph::Port& input, const Alphabet& alphabet) {
  if (input.integer || input.shape[1] > 3 || input.shape[3] == 3) {
    throw UsageError(fmt::format(
        "it scores {} symbols and {} has {}, and its input is not that of PaddleOCR's CTC; set the "
        "alphabet to all of them in order, with _ for an empty slot",
        head.classes, alphabet.origin, alphabet.symbols.size()));
  }
}

// Slots cannot follow the input's width, as CTC's steps do, and PaddleOCR has none.
void confirm_slots(const graph::OnnxModel& model, const Alphabet& alphabet) {
  if (model.inputs.front().shape[3] < 0 || model.metadata.contains(paddle_symbols_key)) {
    throw UsageError(fmt::format(
        "it reads by CTC, but {} leaves no place for the blank; give an alphabet without it",
        alphabet.origin));
  }
}

}  // namespace

Reader recognise_reader(const graph::Graph& graph, const graph::OnnxModel& model,
                        const Alphabet& alphabet) {
  Reader reader{find_rows(graph, alphabet), alphabet.symbols};
  auto& [head, symbols] = reader;
  head.has_probabilities = holds_probabilities(model, model.outputs[head.output]);
  if (head.is_ctc) {
    confirm_ctc(head, model.inputs.front(), alphabet);
    head.blank = 0;
    symbols.insert(symbols.begin(), "");
    symbols.resize(head.classes, " ");
    return reader;
  }
  confirm_slots(model, alphabet);
  if (const auto empty = std::ranges::find(symbols, "_"); empty != symbols.end()) {
    head.blank = static_cast<int>(empty - symbols.begin());
  }
  return reader;
}

}  // namespace saccade::tasks
