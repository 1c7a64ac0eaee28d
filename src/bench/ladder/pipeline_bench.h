#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/measurement.h"
#include "pipeline/sizing/resources.h"

namespace saccade::bench {

struct PipelineBenchOptions {
  pipeline::PipelineOptions configured;
  std::vector<std::string> steps;  // Keys. With none, every step that the device can take.
  // Of each repeat. Without it, a second; but `configured` alone runs its sources to their ends.
  std::optional<double> seconds;
  int repeats = 3;
  // Of each source. With 0, enough to fill the machine, and one for `configured`.
  int copies = 0;
  bool predecoded = false;
  bool fetch_frames = false;
  track::TrackerOptions tracker;  // For `configured`.
};

// In the order of the climb.
std::vector<std::string> step_keys();

struct PipelineOutcome {
  Report report;
  bool sound = true;  // No step failed, and their detections agree.
};

// Climbs the ladder, on a generated clip if there is no source. It carries on past a step that
// fails, but throws Error when a source cannot be read or nothing could be measured.
PipelineOutcome measure_pipeline(std::span<const pipeline::SourceOptions> sources,
                                 const model::Model& detector,
                                 const std::optional<gpu::Device>& device,
                                 const PipelineBenchOptions& options);

}  // namespace saccade::bench
