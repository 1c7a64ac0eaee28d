#pragma once

#include <filesystem>

#include "server/http/http.h"

namespace saccade::server::page {

// The picture or clip that the request's `path` names. Throws HttpError.
Response serve_evidence(const Request& request, const std::filesystem::path& folder);

// Which of the request's `path`s are on disk.
Response list_saved_evidence(const Request& request, const std::filesystem::path& folder);

}  // namespace saccade::server::page
