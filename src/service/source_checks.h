#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/config.h"

// Whether sources can run with a config and its model.
namespace saccade::service {

bool is_camera(const pipeline::SourceOptions& source);

// Those of a model's labels that `model.classes` keeps, and so that a rule can ever meet. Throws
// UsageError when the options name a label that it lacks.
std::vector<std::string> reported_labels(const model::ModelOptions& options,
                                         const std::vector<std::string>& labels);

// These two throw UsageError.
void check_network_count(std::size_t count);
void check_camera_count(std::span<const pipeline::SourceOptions> sources);

}  // namespace saccade::service
