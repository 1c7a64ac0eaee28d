#pragma once

#include "server/context.h"
#include "server/http/listener.h"

namespace saccade::server {

// Checks each request against the table of routes, and runs its route's handler.
Admit route_requests(Context context);

}  // namespace saccade::server
