#pragma once

#include <string>

#include "service/service.h"

namespace saccade::server {

// The reply to /api/v1/status.
std::string status_json(const service::Status& status, bool token_required);

}  // namespace saccade::server
