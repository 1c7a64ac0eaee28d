#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "config/config.h"
#include "service/network.h"

namespace saccade::service {

// The models of a config and its sources, compiled for each of its devices.
struct Engines {
  std::vector<pipeline::Resources> devices;                      // With the run's model.
  std::vector<std::shared_ptr<const CompiledNetwork>> networks;  // The run's comes first.
  std::shared_ptr<const pipeline::Assignments> assignments;
  std::map<pipeline::SourceModel, model::ModelOptions> options;  // That each of those came from.
  result::Polygons default_hide;                                 // For plan_pipeline().

  const result::ModelInfo& model() const { return *devices.front().model; }

  // Null for a source that these were not loaded for.
  std::shared_ptr<const result::ModelInfo> model_of(const pipeline::SourceOptions& source) const;

  // The seconds for one batch, after which a lane counts as hung.
  double turn_timeout(double lane_timeout) const;

  // With no run id yet.
  pipeline::PipelineSetup plan_pipeline() const;
};

// What has to be made anew to get from one config to another, beside the networks that differ.
enum class ReloadScope { nothing, engines, decoders_too };

ReloadScope reload_scope_for(const config::Config& before, const config::Config& after);

struct EngineRequest {
  const config::Config& config;
  std::span<const pipeline::SourceOptions> sources;
  // More sources, of which those that cannot run are taken out rather than refused.
  std::vector<pipeline::SourceOptions>* if_they_fit = nullptr;
  std::shared_ptr<Recorder> recorder;
  bool open_ended = false;           // More sources may come than the config has.
  const Engines* earlier = nullptr;  // What need not be renewed is taken from these.
  ReloadScope scope = ReloadScope::nothing;
  bool rereads = false;  // The config is new, and the models' files may be.
  pipeline::PictureSizes::ByUrl running_sizes;
};

// Checks each source against its model's labels, and then compiles what is missing, which is slow.
// Throws UsageError, which starts with the source's name when one is at fault.
Engines load_engines(const EngineRequest& request);

// The engines once these sources have come and those models have no source left, without a look at
// the other sources. They are `earlier` itself if it serves as it is, and null when a network must
// be compiled or freed, which is for load_engines(). Throws as that does.
std::shared_ptr<const Engines> adjust_engines(const std::shared_ptr<const Engines>& earlier,
                                              const config::Config& config,
                                              std::span<const pipeline::SourceOptions> sources,
                                              std::span<const pipeline::SourceModel> unused);

// Logs the networks that are not in `before`, which may be null.
void announce(const Engines& engines, const config::Config& config, const Engines* before);

}  // namespace saccade::service
