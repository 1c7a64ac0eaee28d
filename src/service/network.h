#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "graph/onnx/weight_stamps.h"
#include "pipeline/inference/model_routing.h"
#include "pipeline/sizing/resources.h"

namespace saccade::service {

// The options that make one engine differ from another. Classes and scores go with each frame.
struct NetworkKey {
  explicit NetworkKey(const model::ModelOptions& whole);

  model::ModelOptions options;
  // Of the model's file and its labels. So two paths to one file are one network, and a file that
  // is replaced in place is another.
  std::vector<FileStamp> files;
  graph::WeightStamps weights;  // Known once the model has been read.

  // `its_name` is the other's name in the catalog, which its options lack if it is the default.
  bool is_met_by(const NetworkKey& other, const std::string& its_name) const;
};

// A detector, compiled for each device.
struct CompiledNetwork {
  NetworkKey key;
  float default_confidence = 0;
  int max_detections = 0;            // That its lanes give, weak boxes among them.
  ClassThresholds class_thresholds;  // That they use for a frame with none of its own.
  double input_pixels = 0;
  std::vector<pipeline::Resources> devices;

  const result::ModelInfo& model() const { return *devices.front().model; }
};

// How many boxes a source's frames need from their engine.
int boxes_needed(const model::ModelOptions& options, const config::Config& config);

// What a source with these options asks of that network. Leaves `detector` at 0.
pipeline::Assignment assign(const model::ModelOptions& options, const CompiledNetwork& network,
                            const config::Config& config, const CompiledNetwork& of_the_run);

}  // namespace saccade::service
