#pragma once

#include <span>
#include <string>

#include "model/model.h"

namespace saccade::model {

// A second stage of any task.
struct Classifier {
  Model network;
  // Such as "cars.onnx: input 224x224, 196 labels, ImageNet's mean and deviation".
  std::string description;
  CropTask task = CropTask::classify;
};

// Throws UsageError. The options that choose boxes and answers play no part.
Classifier load_classifier(const ClassifierOptions& options);

// The same, for the file at its path.
Classifier read_classifier(const graph::OnnxFile& file, const ClassifierOptions& options);

// Throws UsageError unless each of its classes is one of the detectors' labels, in any letter case.
void check_classes(const ClassifierOptions& options, std::span<const std::string> labels);

// The same for one that comes after another, with that one's task and labels.
void check_after(const ClassifierOptions& options, CropTask earlier,
                 std::span<const std::string> labels);

// The embedder of `tracker.appearance`, as a second stage.
ClassifierOptions appearance_options(const std::filesystem::path& path);

// How messages name it, such as "classifier make".
std::string subject_of(const ClassifierOptions& options);

}  // namespace saccade::model
