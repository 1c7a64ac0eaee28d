#pragma once

#include "server/context.h"

// The handlers of the routes under /api/v1/sources.
namespace saccade::server {

Response list_sources(const Request& request, const Context& context);
Response show_source(const Request& request, const Context& context);
Response add_source(const Request& request, const Context& context);
Response put_source(const Request& request, const Context& context);
Response patch_source(const Request& request, const Context& context);
Response delete_source(const Request& request, const Context& context);

Response show_rules(const Request& request, const Context& context);
Response put_rules(const Request& request, const Context& context);
Response delete_rules(const Request& request, const Context& context);

// Whether all of the path after the sources' is the name of one. It never waits.
bool names_a_source(const std::string& path, const Context& context);

}  // namespace saccade::server
