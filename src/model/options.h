#pragma once

#include <array>
#include <compare>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compute/precision.h"

namespace saccade::model {

constexpr int max_input_side = 8192;

struct InputSize {
  int width = 0;
  int height = 0;

  friend bool operator==(const InputSize&, const InputSize&) = default;
};

// How a picture or a box becomes a network's input: stretched, its middle, or whole with padding.
enum class CropFit { stretch, middle, pad };

// The filter that shrinks a picture. `automatic` leaves it to the family and the scale.
enum class ResizeFilter { automatic, linear, area };

using Colour = std::array<float, 3>;  // Red, green and blue, for pixels from 0 to 1.

// The keys that say what a network's file takes. Its own conventions hold for those not set.
struct Preprocessing {
  std::optional<CropFit> fit;
  std::optional<Colour> mean;
  std::optional<Colour> deviation;
  std::optional<bool> blue_first;  // The key `channels`.
  std::optional<ResizeFilter> resize;

  friend auto operator<=>(const Preprocessing&, const Preprocessing&) = default;
};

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
  // By label. Other classes have `confidence`.
  std::vector<std::pair<std::string, float>> class_confidence;
  std::optional<InputSize> size;  // The file's own when not set.
  Preprocessing preprocessing;
  Precision precision = Precision::fp16;

  friend bool operator==(const ModelOptions&, const ModelOptions&) = default;
};

enum class CropTask { classify, multilabel, detect, text, embed };

// One entry of the config's `classifiers`, which are the second stages of every task.
struct ClassifierOptions {
  std::string name;                  // Its key in `attributes`.
  std::filesystem::path path;        // An ONNX file.
  std::filesystem::path labels;      // One label on each line. Empty for the model's own.
  std::vector<std::string> classes;  // The detector's labels to look at. Empty takes all.
  float confidence = 0;              // A weaker answer is not reported.
  double refresh = 1;                // Seconds for which a track's answer is kept.
  int max_crops = 16;                // For each frame.
  std::optional<int> min_side;       // Of a box worth looking at, in pixels. Else its task's.
  std::optional<InputSize> size;
  Preprocessing preprocessing;
  Precision precision = Precision::fp16;
  std::optional<CropTask> task;  // Recognised from the file when not set.
  // An earlier entry, whose answers it looks at in place of the detector's boxes. `classes` are
  // then that one's labels, and the first of the chain has the `refresh` and `max_crops` for them
  // all.
  std::string after;
  std::string alphabet;  // A text reader's symbols.
  std::string family;    // A detector's.

  friend bool operator==(const ClassifierOptions&, const ClassifierOptions&) = default;
};

// The name of the embedder of `tracker.appearance`, which no entry may have.
constexpr const char* appearance_name = "tracker.appearance";

constexpr std::size_t max_classifiers = 16;
constexpr int max_crops_limit = 1000;
constexpr int max_detections_limit = 1000;

}  // namespace saccade::model
