#pragma once

#include <string>

#include "pipeline/pipeline.h"
#include "pipeline/resources.h"

namespace saccade::app {

std::string progress_line(const pipeline::Statistics& statistics);

void log_summary(const pipeline::Statistics& statistics, const pipeline::Resources& resources);

}  // namespace saccade::app
