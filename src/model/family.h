#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/box_decoding.h"
#include "base/sampling.h"
#include "graph/onnx_file.h"

namespace saccade::model {

// The conventions that a kind of detector follows at its input and output.
struct Family {
  std::string_view name;
  InputFormat input;  // Its size serves a file that leaves the size open.
  BoxEncoding encoding;
  float confidence;
};

// In any letter case. Throws UsageError, listing the families.
const Family& find_family(std::string_view name);

// What a compiled network shows of itself.
struct Signature {
  int width = 0;
  int height = 0;
  std::span<const graph::Port> outputs;
  std::optional<int> named_classes;  // How many labels its metadata lists.
};

// Throws UsageError when the network fits no family, or more than one.
const Family& recognize_family(const Signature& signature);

// Where a network keeps its rows of scores and of boxes.
struct Head {
  int score_output = 0;
  int box_output = 0;
  int rows = 0;
  int classes = 0;
};

// Throws UsageError when the outputs are not what the family gives.
Head find_head(const Family& family, const Signature& signature);

}  // namespace saccade::model
