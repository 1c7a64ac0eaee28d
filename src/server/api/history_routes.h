#pragma once

#include "server/context.h"

// The handlers of /api/v1/history and /api/v1/counts.
namespace saccade::server {

Response find_events(const Request& request, const Context& context);
Response find_counts(const Request& request, const Context& context);
Response find_heat_map(const Request& request, const Context& context);

}  // namespace saccade::server
