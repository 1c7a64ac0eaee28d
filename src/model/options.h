#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace saccade::model {

// The config's `model` section.
struct ModelOptions {
  std::string name;              // From the catalog. With no name and no path, the default model.
  std::filesystem::path path;    // An ONNX file.
  std::string family;            // Empty to recognise it from the file.
  std::filesystem::path labels;  // One label on each line. Empty for the model's own.
  std::optional<float> confidence;  // The family's own when not set.
  float iou = 0.45F;
  std::vector<std::string> classes;  // Labels to keep. Empty keeps all.
  int max_detections = 300;          // For each frame; the best are kept.

  friend bool operator==(const ModelOptions&, const ModelOptions&) = default;
};

constexpr int max_detections_limit = 1000;

}  // namespace saccade::model
