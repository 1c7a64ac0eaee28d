#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/timing/recorder.h"
#include "bench/probe.h"
#include "pipeline/sizing/bottleneck.h"
#include "pipeline/sizing/resources.h"
#include "saccade/detection.h"

// One configuration, run through the real pipeline for a set time.
namespace saccade::bench {

struct TrialOptions {
  // Counts from when every source has decoded a frame, and lasts until results have come.
  double warm_up_seconds = 0.25;
  // Of each repeat. It lasts longer only where that is too short for a few batches.
  double seconds = 1;
  int repeats = 1;
  // How many of each file's first frames have their detections kept.
  std::int64_t kept_frames = 0;
};

// By a source's URL and the frame's index.
using KeptDetections = std::map<std::pair<std::string, std::int64_t>, std::vector<Detection>>;

struct Trial {
  std::vector<Period> periods;  // One for each repeat, with no pause between them.
  // Of the whole trial, with its warm-up.
  pipeline::Statistics statistics;
  std::set<std::pair<int, int>> sizes;  // Of the pictures.
  std::int64_t reopened = 0;            // How often a source ended and was opened again.
  KeptDetections detections;
  // Kept frames that came again, from a copy or a later pass, with other detections.
  std::int64_t changed_frames = 0;
  // These leave out the warm-up.
  pipeline::RunFacts facts;
  std::optional<double> hidden_copy_share;
  Timeline timeline;  // As far as the recorder keeps one.
};

// Each source that many times, under unique names, with no limit on its rate.
std::vector<pipeline::SourceOptions> copy_sources(std::span<const pipeline::SourceOptions> sources,
                                                  int copies);

// For resources on which these sources are read as fast as they can be.
std::vector<pipeline::Demand> demands_of(std::span<const pipeline::SourceOptions> sources,
                                         const InputFormat& own);

// Runs as many of the sources as the resources' limits let be open. One that ends, or reaches its
// `max_frames`, is opened again. Resets the resources' recorder. Throws Error if anything fails.
Trial run_trial(std::span<const pipeline::SourceOptions> sources,
                const pipeline::Resources& resources, const TrialOptions& options);

// One value for each repeat, such as samples_of(trial, &Period::frames_per_second).
std::vector<double> samples_of(const Trial& trial, double Period::* value);

}  // namespace saccade::bench
