#pragma once

#include <optional>

#include "config/config.h"
#include "sink/options.h"

namespace saccade::service {

// What only loading the models tells. Without it, the settings that depend on it are not known.
struct LoadedModels {
  std::optional<float> default_confidence;  // Of the source's detector.
  result::Tags classifier_hashes;
  std::string appearance_hash;
};

// The settings that change a source's results, for --resume to compare. Models' files are compared
// by their hashes, and are not among them.
sink::Settings result_settings(const config::Config& config, const pipeline::SourceOptions& source,
                               const LoadedModels& loaded);

// Whether two sources of one config have the same, which is much quicker to tell.
bool share_result_settings(const pipeline::SourceOptions& one,
                           const pipeline::SourceOptions& other);

}  // namespace saccade::service
