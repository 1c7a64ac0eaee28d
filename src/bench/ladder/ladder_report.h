#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/ladder/ladder.h"
#include "bench/ladder/whole_runs.h"
#include "bench/measurement.h"

namespace saccade::bench {

// All that `bench pipeline` measured.
struct Climb {
  bool on_gpu = false;
  bool predecoded = false;
  std::vector<StepResult> steps;
  std::string reference;             // The step whose detections the others were held to.
  std::vector<double> network_rate;  // Frames/s of the network alone, for each repeat.
  std::optional<WholeRuns> configured;
  pipeline::PipelineOptions in_use;  // The user's. Once `configured` has run, as they were settled.
};

// What copies cost, and what to set.
std::string answer_of(const Climb& climb);

// Those that have a line: "ladder", "bus", "stages", "lane_time" and "agreement".
std::vector<Table> tables_of(const Climb& climb);

// A few batches from the middle of the fastest step that copies frames.
Timeline timeline_of(const Climb& climb);

}  // namespace saccade::bench
