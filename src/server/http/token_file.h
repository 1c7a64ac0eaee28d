#pragma once

#include <filesystem>

#include "base/secrets/secrets.h"

namespace saccade::server {

// The token of a daemon whose config sets none. It is made when the file is absent or empty, with
// the state folder around it. Throws Error.
Secret keep_token(const std::filesystem::path& path);

}  // namespace saccade::server
