#include "service/source_checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/labels.h"
#include "base/log.h"
#include "base/text.h"
#include "model/families/selection.h"
#include "pipeline/sources/source_list.h"

namespace saccade::service {

using pipeline::SourceOptions;

bool is_camera(const SourceOptions& source) {
  return video::is_camera(source.url, source.camera);
}

std::vector<std::string> reported_labels(const model::ModelOptions& options,
                                         const std::vector<std::string>& labels) {
  const ClassThresholds scores = model::class_thresholds(options, labels, 0);
  std::vector<std::string> reported;
  for (std::size_t index = 0; index < labels.size(); ++index) {
    if (std::isfinite(scores[index])) {
      reported.push_back(labels[index]);
    }
  }
  return reported;
}

std::vector<bool> blurred_classes(const std::vector<std::string>& blur,
                                  const std::vector<std::string>& labels) {
  std::vector<bool> blurred(labels.size());
  for (const std::string& name : blur) {
    const std::vector<std::size_t> found = find_classes(labels, name);
    if (found.empty()) {
      throw UsageError(
          "privacy.blur: only what `model` finds can be blurred, and it has no class named " +
          describe_unknown_label(labels, name));
    }
    for (const std::size_t index : found) {
      blurred[index] = true;
    }
  }
  return blurred;
}

void check_clips(const SourceOptions& source, const config::PrivacyOptions& privacy) {
  if (!result::Privacy{source.hide, privacy.blur}.conceals_anything()) {
    return;
  }
  const auto check = [&](std::string_view kind, const auto& rules) {
    for (const auto& rule : rules) {
      if (rule.evidence.clip) {
        throw UsageError(fmt::format(
            "{} {}: a clip is the source's own video, which would show what {} conceals; "
            "use evidence: [picture]",
            kind, printable(rule.name), source.hide->empty() ? "privacy.blur" : "hide"));
      }
    }
  };
  check("zone", source.rules->zones);
  check("line", source.rules->lines);
}

bool share_checks(const SourceOptions& one, const SourceOptions& other) {
  return one.model == other.model && one.rules == other.rules && one.hide == other.hide &&
         one.region == other.region;
}

void check_network_count(std::size_t count) {
  if (count > pipeline::network_limit) {
    throw UsageError(fmt::format(
        "one process runs at most {} networks, and this would be one more; another file, family, "
        "labels, size, precision or iou makes another network",
        pipeline::network_limit));
  }
}

void check_camera_count(std::span<const SourceOptions> sources) {
  check_camera_count(static_cast<std::size_t>(std::ranges::count_if(sources, is_camera)));
}

void check_camera_count(std::size_t cameras) {
  if (cameras > pipeline::camera_limit) {
    throw UsageError(fmt::format("one process takes at most {} cameras, not {}; see --shard",
                                 pipeline::camera_limit, cameras));
  }
}

bool has_cameras(const config::Config& config) {
  return std::ranges::any_of(config.sources, is_camera);
}

config::Config expand(config::Config config) {
  config.sources = pipeline::expand_sources(config.sources);
  if (const config::Shard shard = config.shard; shard.count > 1) {
    const std::size_t all = config.sources.size();
    std::erase_if(config.sources, [&](const SourceOptions& source) {
      return config::owner_of(source.name, shard.count) != shard.index;
    });
    log::info("shard {}/{} has {} of {} sources", shard.index, shard.count, config.sources.size(),
              all);
  }
  return config;
}

std::vector<SourceOptions> unshadowed(std::vector<SourceOptions> added,
                                      const config::Config& config) {
  std::set<std::string_view> names;
  for (std::size_t index = 0; index < config.sources.size() && !added.empty(); ++index) {
    names.insert(config.sources[index].name);
  }
  std::erase_if(added, [&](const SourceOptions& source) { return names.contains(source.name); });
  return added;
}

}  // namespace saccade::service
