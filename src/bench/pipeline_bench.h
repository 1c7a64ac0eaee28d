#pragma once

#include <span>
#include <vector>

#include "bench/measurement.h"
#include "pipeline/resources.h"

namespace saccade::bench {

// Each source that many times, under unique names, with no limit on its rate.
std::vector<pipeline::SourceOptions> copy_sources(std::span<const pipeline::SourceOptions> sources,
                                                  int copies);

// After a short warm-up, runs the sources to their ends `repeats` times, writing records to a
// temporary file. Throws Error if anything fails, because the figures would then mean nothing.
Report measure_pipeline(std::span<const pipeline::SourceOptions> sources,
                        const pipeline::Resources& resources, int repeats);

}  // namespace saccade::bench
