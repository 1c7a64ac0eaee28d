#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/error.h"
#include "config/config.h"
#include "saccade/pipeline.h"

namespace saccade {

struct Configuration::Contents {
  config::Config config;
  std::filesystem::path state_folder;
};

namespace embed {

// Makes the call, and throws the public ConfigError for a UsageError.
template <typename Call>
auto with_public_errors(const Call& call) {
  try {
    return call();
  } catch (const UsageError& error) {
    throw ConfigError(error.what());
  }
}

// Each gives one source, or a folder's files. They throw UsageError.
std::vector<pipeline::SourceOptions> read_source(const std::string& name, const std::string& url,
                                                 const pipeline::SourceOptions& defaults);
std::vector<pipeline::SourceOptions> read_source(const std::string& yaml, config::Config config);

}  // namespace embed
}  // namespace saccade
