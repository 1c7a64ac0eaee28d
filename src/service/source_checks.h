#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/config.h"

// Whether sources can run with a config and its model.
namespace saccade::service {

bool is_camera(const pipeline::SourceOptions& source);

// Those of a model's labels that `model.classes` keeps, and so that a rule can ever meet.
std::vector<std::string> reported_labels(const model::ModelOptions& model,
                                         std::vector<std::string> labels);

// These two throw UsageError. The second includes the first.
void check_camera_count(std::span<const pipeline::SourceOptions> sources);
void check_sources(std::span<const pipeline::SourceOptions> sources, const config::Config& config,
                   const std::vector<std::string>& labels);

std::vector<pipeline::SourceOptions> those_that_fit(std::vector<pipeline::SourceOptions> sources,
                                                    const config::Config& config,
                                                    const std::vector<std::string>& labels);

}  // namespace saccade::service
