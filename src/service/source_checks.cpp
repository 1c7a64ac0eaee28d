#include "service/source_checks.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "track/analyser.h"

namespace saccade::service {

using pipeline::SourceOptions;

bool is_camera(const SourceOptions& source) {
  return video::is_camera(source.url, source.camera);
}

std::vector<std::string> reported_labels(const model::ModelOptions& model,
                                         std::vector<std::string> labels) {
  std::erase_if(labels, [&](const std::string& label) {
    return !model.classes.empty() && std::ranges::none_of(model.classes, [&](const auto& kept) {
      return lower_case(trim(kept)) == lower_case(label);
    });
  });
  return labels;
}

void check_camera_count(std::span<const SourceOptions> sources) {
  const auto cameras = static_cast<std::size_t>(std::ranges::count_if(sources, is_camera));
  if (cameras > pipeline::camera_limit) {
    throw UsageError(fmt::format("one process takes at most {} cameras, not {}; see --shard",
                                 pipeline::camera_limit, cameras));
  }
}

void check_sources(std::span<const SourceOptions> sources, const config::Config& config,
                   const std::vector<std::string>& labels) {
  check_camera_count(sources);
  const std::vector<std::string> reported = reported_labels(config.model, labels);
  for (const SourceOptions& source : sources) {
    try {
      track::check_rules(source.rules, config.tracker, reported);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}: {}", source.name, error.what()));
    }
  }
}

std::vector<SourceOptions> those_that_fit(std::vector<SourceOptions> sources,
                                          const config::Config& config,
                                          const std::vector<std::string>& labels) {
  std::erase_if(sources, [&](const SourceOptions& source) {
    try {
      check_sources({&source, 1}, config, labels);
      return false;
    } catch (const UsageError&) {
      return true;
    }
  });
  return sources;
}

}  // namespace saccade::service
