#pragma once

#include <string>
#include <vector>

#include "model/options.h"

namespace saccade::service {

// Those of a model's labels that `model.classes` keeps, and so that a rule can ever meet.
std::vector<std::string> reported_labels(const model::ModelOptions& model,
                                         std::vector<std::string> labels);

}  // namespace saccade::service
