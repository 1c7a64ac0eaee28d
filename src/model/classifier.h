#pragma once

#include <span>
#include <string>

#include "model/model.h"

namespace saccade::model {

struct Classifier {
  Model network;
  // Such as "cars.onnx: input 224x224, 196 labels, ImageNet's mean and deviation".
  std::string description;
};

// Throws UsageError. The options that choose boxes and answers play no part.
Classifier load_classifier(const ClassifierOptions& options);

// The same, for the file at its path.
Classifier read_classifier(const graph::OnnxFile& file, const ClassifierOptions& options);

// Throws UsageError unless each of its classes is one of the detectors' labels, in any letter case.
void check_classes(const ClassifierOptions& options, std::span<const std::string> labels);

}  // namespace saccade::model
