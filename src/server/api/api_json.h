#pragma once

#include <span>
#include <string>

#include "server/api/source_view.h"
#include "service/service.h"

// The bodies of the API's replies, as docs/openapi.yaml describes them.
namespace saccade::server {

std::string status_json(const service::Status& status, bool token_required, bool read_only);
std::string source_json(const SourceView& source);
std::string source_rules_json(const SourceView& source);
std::string sources_json(std::span<const SourceView> sources);

}  // namespace saccade::server
