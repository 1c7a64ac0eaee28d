#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/config.h"

// Which sources a config runs, and whether they can.
namespace saccade::service {

bool is_camera(const pipeline::SourceOptions& source);

// Those of a model's labels that `model.classes` keeps, and so that a rule can ever meet. Throws
// UsageError when the options name a label that it lacks.
std::vector<std::string> reported_labels(const model::ModelOptions& options,
                                         const std::vector<std::string>& labels);

// For each of a model's labels, whether `privacy.blur` names it. Throws UsageError when that names
// a label that the model lacks.
std::vector<bool> blurred_classes(const std::vector<std::string>& blur,
                                  const std::vector<std::string>& labels);

// Throws UsageError when a rule would save clips of a source that has something to conceal.
void check_clips(const pipeline::SourceOptions& source, const config::PrivacyOptions& privacy);

// These throw UsageError.
void check_network_count(std::size_t count);
void check_camera_count(std::size_t cameras);
void check_camera_count(std::span<const pipeline::SourceOptions> sources);

bool has_cameras(const config::Config& config);

// The config with its folders expanded, its names made unique, and other shards' sources left out.
// Throws UsageError.
config::Config expand(config::Config config);

// Without those whose names the config's sources have, which run instead.
std::vector<pipeline::SourceOptions> unshadowed(std::vector<pipeline::SourceOptions> added,
                                                const config::Config& config);

// Whether they have the same model, rules, region and privacy, as the files of a folder do.
bool share_checks(const pipeline::SourceOptions& one, const pipeline::SourceOptions& other);

}  // namespace saccade::service
