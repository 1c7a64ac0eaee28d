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
};

// Throws UsageError.
RunPlan plan_run(const config::Flags& flags, config::Config config);

}  // namespace saccade::app
