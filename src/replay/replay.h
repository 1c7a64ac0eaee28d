#pragma once

#include <vector>

#include "config/config.h"
#include "replay/saved_source.h"

// Runs a source's rules again, on what an earlier run or another program has saved.
namespace saccade::replay {

// The config's source of that name, or its folder that the name is in, or else `source_defaults`.
const pipeline::SourceOptions& options_for(const config::Config& config, const std::string& name);

// The same for the value of --source, which throws UsageError rather than give the defaults.
const pipeline::SourceOptions& options_named(const config::Config& config,
                                             const config::Flags& flags, const std::string& name);

struct Outcome {
  std::vector<result::Event> events;  // In order, with no ids, and without the muted ones.
  std::vector<result::Event> muted_events;
  std::vector<result::RuleCounts> counts;
};

// Keeps the saved tracks, unless there are none or it is to `retrack`.
Outcome replay(const SavedSource& source, const pipeline::SourceOptions& options,
               track::TrackerOptions tracker, bool retrack);

}  // namespace saccade::replay
