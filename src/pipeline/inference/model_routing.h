#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "pipeline/inference/runner.h"
#include "pipeline/inference/source_model.h"

namespace saccade::pipeline {

// Where one source's frames are analysed, and what is wanted of them.
struct Assignment {
  std::size_t runner = 0;                                   // Its place in the routing.
  std::shared_ptr<const result::ModelInfo> model;           // Null for the runner's.
  std::shared_ptr<const ClassThresholds> class_thresholds;  // As in a request.
};

// By the keys that a source's `model` sets, which for most sources is none.
using Assignments = std::map<SourceModel, Assignment>;

// One device's detectors, and which source goes to which.
struct ModelRouting {
  std::vector<RunnerSetup> runners;
  std::shared_ptr<const Assignments> assignments;  // Null sends every source to the first.
};

}  // namespace saccade::pipeline
