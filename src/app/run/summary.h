#pragma once

#include <string>

#include "service/service.h"

namespace saccade::app {

std::string progress_line(const pipeline::Statistics& statistics);

void log_summary(const pipeline::Statistics& statistics, const service::Service& service,
                 bool resumed);

}  // namespace saccade::app
