#pragma once

#include <string>
#include <vector>

#include "graph/onnx/onnx_file.h"
#include "tasks/text/decoding.h"

namespace saccade::tasks {

// The metadata in which PaddleOCR's readers list their symbols, one on each line.
constexpr const char* paddle_symbols_key = "character";

struct Alphabet {
  std::vector<std::string> symbols;
  std::string origin;  // Such as "its alphabet".
};

struct Reader {
  TextHead head;
  std::vector<std::string> symbols;  // For each of a row's values.
};

// Finds the output that scores the alphabet's symbols. With as many values in a row as symbols it
// has fixed slots, and `_` is an empty one. With more it is CTC as PaddleOCR's: a blank, the
// symbols, and perhaps a space. Throws UsageError.
Reader recognise_reader(const graph::Graph& graph, const graph::OnnxModel& model,
                        const Alphabet& alphabet);

}  // namespace saccade::tasks
