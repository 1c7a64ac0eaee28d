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
  // What a crop is resized to, or with `middle` to cover, before `size` is cut from its centre.
  CentreCrop resized;
  bool antialias = true;
  bool bicubic = false;
  bool is_multilabel = false;
  Colours colours = imagenet_colours;
  std::string colour_origin;  // Empty when nothing says what they are.
  bool is_guess = false;      // Nor does the graph show it.
  std::optional<Labels> labels;
  std::string label_origin = "its metadata";
};

// From the metadata of a file with one input, and for an export of `transformers` or `timm` from
// the JSON files beside it. Throws UsageError.
ClassifierHints find_hints(const graph::OnnxFile& file, const ClassifierOptions& options,
                           InputSize usual);

// A text reader's, which has only metadata.
ClassifierHints find_reader_hints(const graph::OnnxFile& file, const ClassifierOptions& options,
                                  InputSize usual);

// The files that find_hints may read beside that one.
std::vector<std::filesystem::path> hint_files(const std::filesystem::path& model);

}  // namespace saccade::model
