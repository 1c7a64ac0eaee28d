#pragma once

#include <string>

#include "service/service.h"

namespace saccade::app {

std::string progress_line(const pipeline::Statistics& statistics);

// Such as "line gate: 7 in, 5 out".
std::string describe_counts(const result::RuleCounts& counts);

void log_class_totals(const pipeline::ClassTotals& by_class);

void log_summary(const pipeline::Statistics& statistics, const service::Service& service,
                 bool resumed);

}  // namespace saccade::app
