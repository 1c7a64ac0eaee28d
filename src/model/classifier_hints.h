#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "graph/onnx_file.h"
#include "model/labels.h"
#include "model/options.h"

namespace saccade::model {

using Colour = std::array<float, 3>;  // Red, green and blue, for pixels from 0 to 1.

// What a classifier's maker says of it, or else what is usual.
struct ClassifierHints {
  InputSize size{224, 224};
  CropFit fit = CropFit::stretch;
  Colour mean{0.485F, 0.456F, 0.406F};
  Colour deviation{0.229F, 0.224F, 0.225F};
  bool blue_first = false;
  std::string colour_origin = "ImageNet's mean and deviation";
  std::optional<Labels> labels;
  std::string label_origin = "its metadata";
};

// From the metadata of a file with one input, and for an export of `transformers` from the JSON
// files beside it. Throws UsageError.
ClassifierHints find_hints(const graph::OnnxFile& file, const ClassifierOptions& options);

// The files that find_hints may read beside that one.
std::vector<std::filesystem::path> hint_files(const std::filesystem::path& model);

}  // namespace saccade::model
