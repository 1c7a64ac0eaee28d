#pragma once

#include <map>
#include <string>

#include "config/config.h"

namespace saccade::app {

// What `run` is to do, checked as far as can be without the model.
struct RunPlan {
  config::Config config;  // With its folders expanded, and this shard's sources alone.
  std::map<std::string, std::string> videos;  // To annotate, by the source's name.
  bool has_cameras = false;                   // In any shard.
  bool serves_http = false;
  bool is_trial = false;  // Files on the command line stand in for the config's sources.

  bool waits_for_sources() const { return config.sources.empty() && (has_cameras || serves_http); }

  // Whether it treats its outputs as a daemon does. So does a run with sources that the API stored.
  bool appends() const;
};

// Throws UsageError.
RunPlan plan_run(const config::Flags& flags, config::Config config);

// Throws UsageError when an output holds something that this run must not replace or add to.
// --resume has refusals of its own for records.
void check_earlier_outputs(const config::Flags& flags, const RunPlan& plan, bool appends);

}  // namespace saccade::app
