#pragma once

#include <optional>

#include "server/http/http.h"

namespace saccade::server::page {

bool is_asset(std::string_view path);

// One of the page's own files. Nothing when the path is not theirs.
std::optional<Response> serve_asset(const Request& request);

}  // namespace saccade::server::page
