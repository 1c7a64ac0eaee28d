#pragma once

#include <vector>

#include "config/config.h"
#include "service/engines.h"

namespace saccade::service {

// A config's classifiers, compiled for each of its devices.
struct Classifiers {
  // All that an engine follows from, so that a file replaced in place counts as a change.
  struct Recipe {
    model::ClassifierOptions options;
    std::vector<FileStamp> files;
    pipeline::PipelineOptions pipeline;
    std::vector<pipeline::DeviceKey> devices;

    friend bool operator==(const Recipe&, const Recipe&) = default;
  };

  // As the `run` record names them, which leaves out the tracker's.
  result::Tags hashes() const;
  std::string appearance_hash() const;  // Empty without one.

  std::vector<pipeline::ClassifierSetup> setups;
  // These two are for each of those.
  std::vector<Recipe> recipes;
  std::vector<graph::WeightStamps> weights;
};

// The config's `classifiers`, and then the embedder of `tracker.appearance` if that is in use.
std::vector<model::ClassifierOptions> second_stages(const config::Config& config);

// Compiles only those that `earlier` lacks. Throws UsageError.
Classifiers load_classifiers(const config::Config& config, const Engines& engines,
                             const Classifiers& earlier);

// Whether a class that none of its models has may still be that of a source which is added later,
// or lies in another shard.
bool may_have_other_models(const config::Config& config);

// For the engine of one of `count` second stages.
engine::EngineOptions second_stage_options(const pipeline::PipelineOptions& options,
                                           const std::optional<gpu::Device>& device,
                                           std::size_t count);

}  // namespace saccade::service
