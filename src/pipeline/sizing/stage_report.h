#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gpu/pool.h"
#include "pipeline/sizing/bottleneck.h"

// The lines of a closing summary that say where the time went.
namespace saccade::pipeline {

// A heading, and a line for each stage that had work.
std::vector<std::string> stage_table(const RunFacts& facts);

// Nothing when every batch was timed. The costs are the engine's.
std::optional<std::string> describe_sampling(const RunFacts& facts, std::span<const double> costs);

// For a run on a GPU.
std::string describe_copies(const RunFacts& facts, std::optional<double> hidden_share);

std::string describe_pool(const gpu::PoolOptions& options, const gpu::PoolUsage& usage);

}  // namespace saccade::pipeline
