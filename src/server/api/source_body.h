#pragma once

#include <string>
#include <string_view>

#include "config/config.h"
#include "config/document.h"

// A source as the API is given it. Each of these throws UsageError for what is malformed, and
// HttpError for what the config does not allow.
namespace saccade::server {

// A JSON object, with its keys in lower case. Nothing else about it is checked.
config::Node parse_settings(std::string_view body);

// The name under which a source is shown and found, with no credentials.
std::string public_name(std::string_view given);

// Over the config's source_defaults. A file's path comes back absolute, with its links resolved.
pipeline::SourceOptions read_settings(const config::Node& settings, const config::Config& config);

// The two in one, as for a POST.
pipeline::SourceOptions parse_source_body(std::string_view body, const config::Config& config);

// What a PUT or a PATCH makes of stored settings. Replies hide credentials, so a change that has
// none keeps the stored ones, unless they would go to another server.
config::Node replaced_settings(const config::Node& stored, const config::Node& given);
config::Node patched_settings(const config::Node& stored, const config::Node& patch);

// Without credentials.
config::Node public_settings(config::Node settings);

}  // namespace saccade::server
