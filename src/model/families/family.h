#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compute/sampling.h"
#include "graph/features.h"
#include "graph/onnx/onnx_file.h"
#include "model/families/preprocessing.h"
#include "tasks/detect/decoding.h"

namespace saccade::model {

using tasks::BoxEncoding;

// The conventions that a kind of detector follows at its input and output.
struct Family {
  std::string_view name;
  std::string_view members;  // For people.
  std::vector<std::string_view> other_names;
  InputFormat input;  // Its size serves a file that leaves the size open.
  Colours colours;
  std::vector<BoxEncoding> encodings;  // Those that its exporters write. The first that fits wins.
  std::string_view outputs;            // The same, for people.
  float confidence;

  bool is_transformer() const { return input.fit == Fit::stretch; }
};

// By any of its names, whatever their case and hyphens. Throws UsageError, listing the families.
const Family& find_family(std::string_view name);

std::string family_names();

// What a compiled network shows of itself.
struct Signature {
  int width = 0;
  int height = 0;
  std::span<const graph::Port> outputs;
  std::optional<int> named_classes;  // How many labels its metadata lists.
  graph::GraphFeatures features;
};

// Throws UsageError when the network fits no family, or more than one.
const Family& recognize_family(const Signature& signature);

// Whether that many rows cover the grids from stride 8 to 32 or 64.
bool covers_grids(const Signature& signature, std::int64_t rows, int rows_per_cell,
                  int finest_stride = tasks::finest_grid_stride);

// Where a network keeps its rows of scores and of boxes, and what they mean.
struct Head {
  int score_output = 0;
  int box_output = 0;
  int rows = 0;
  int classes = 0;  // 0 when the rows do not show it.
  BoxEncoding encoding = BoxEncoding::pixels;
  bool transposed = false;
  std::optional<int> class_output;  // When boxes, scores and classes are three outputs.
  bool has_corners = false;         // Unless the graph shows what its boxes are.
};

// Nothing when the outputs cannot have that encoding.
std::optional<Head> fit_head(BoxEncoding encoding, const Signature& signature);

// The one output of 1 x rows x columns, where a network has only that.
const graph::Port* find_table(const Signature& signature);

// Throws UsageError when the outputs are not what the family gives.
Head find_head(const Family& family, const Signature& signature);

}  // namespace saccade::model
