#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/onnx/onnx_file.h"
#include "model/options.h"

namespace saccade::model {

// As much as can be learnt of a model's file, whether or not it can run.
struct Inspection {
  std::filesystem::path path;
  std::string sha256;
  int opset = 0;
  std::vector<graph::Port> inputs;  // As the file declares them.
  std::vector<graph::Port> outputs;
  std::map<std::string, int> operators;  // With how many nodes of each the outputs need.
  std::int64_t parameters = 0;
  std::vector<std::string> labels;

  std::string family;  // Empty unless it is a detector of a known one.
  std::string kind;    // The family's members, or what else it is.
  std::optional<InputSize> size;
  std::string pixels;  // How pictures are prepared for it. Empty unless it can run.
  std::vector<std::string> remarks;
  std::optional<float> confidence;
  std::optional<double> flops;  // For one picture.
  std::vector<std::string> faults;
};

// Throws UsageError only when the file cannot be read as ONNX at all.
Inspection inspect_model(const ModelOptions& options);

}  // namespace saccade::model
