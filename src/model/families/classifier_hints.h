#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "graph/onnx/onnx_file.h"
#include "model/families/preprocessing.h"
#include "model/labels.h"

namespace saccade::model {

// What a classifier's maker says of it, or else what is usual.
struct ClassifierHints {
  InputSize size{224, 224};
  CropFit fit = CropFit::stretch;
  Colours colours = imagenet_colours;
  std::string colour_origin;  // Empty when nothing says what they are.
  std::optional<Labels> labels;
  std::string label_origin = "its metadata";
};

// From the metadata of a file with one input, and for an export of `transformers` from the JSON
// files beside it. Throws UsageError.
ClassifierHints find_hints(const graph::OnnxFile& file, const ClassifierOptions& options);

// The files that find_hints may read beside that one.
std::vector<std::filesystem::path> hint_files(const std::filesystem::path& model);

}  // namespace saccade::model
