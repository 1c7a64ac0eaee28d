#pragma once

#include <optional>
#include <string>

#include "pipeline/options.h"

namespace saccade::pipeline {

// Says so when a source's `fps` or `keyframes_only` leaves too few frames for one of its zones or
// lines. For `check`, the log and the summary.
std::optional<std::string> rate_warning(const SourceOptions& source);

}  // namespace saccade::pipeline
