#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "pipeline/inference/engine_set.h"
#include "pipeline/inference/runner.h"
#include "pipeline/inference/source_model.h"

namespace saccade::pipeline {

// Where one source's frames are analysed, and what is wanted of them.
struct Assignment {
  std::size_t detector = 0;                                 // Its place in the routing.
  std::shared_ptr<const result::ModelInfo> model;           // Null for the detector's.
  std::shared_ptr<const ClassThresholds> class_thresholds;  // As in a request.
};

// By the keys that a source's `model` sets, which for most sources is none.
using Assignments = std::map<SourceModel, Assignment>;

// As a RunnerSetup, for each engine of the set. They share the `waiting_bytes`.
struct DetectorSetup {
  std::shared_ptr<EngineSet> engines;
  std::shared_ptr<const result::ModelInfo> model;
  Clock::duration max_wait{};
  std::size_t waiting_bytes = ~std::size_t{0};
};

// One device's detectors, and which source goes to which.
struct ModelRouting {
  std::vector<DetectorSetup> detectors;
  std::shared_ptr<const Assignments> assignments;  // Null sends every source to the first.
};

}  // namespace saccade::pipeline
