#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/measurement.h"
#include "pipeline/sizing/bottleneck.h"
#include "pipeline/sizing/resources.h"

namespace saccade::bench {

struct WholeRuns {
  std::vector<Figure> figures;
  Conditions conditions;  // These two are of the last run.
  pipeline::RunFacts facts;
};

std::vector<double> samples_named(const WholeRuns& runs, const std::string& key);

// The steady state's, where the runs were long enough to have one.
std::vector<double> settled_samples(const WholeRuns& runs, const std::string& key);

// After a short warm-up, runs the sources `repeats` times as `saccade run` would, writing records
// to a temporary file. With `seconds`, a run is stopped that long after its sources have started.
// Throws Error if anything fails, because the figures would then mean nothing.
WholeRuns measure_whole_runs(std::span<const pipeline::SourceOptions> sources,
                             const pipeline::Resources& resources, int repeats,
                             std::optional<double> seconds);

}  // namespace saccade::bench
