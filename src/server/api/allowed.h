#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "config/http_options.h"

// What a source that the API adds may read. Each throws HttpError: 403 for what the config does not
// allow, whether it exists or not, and 400 for what is allowed and cannot be read.
namespace saccade::server {

// The URL as it is, or a file's resolved path.
std::string allowed_source(const std::string& url, const config::HttpOptions& options);

// The resolved path of a plain file. Messages name the key.
std::filesystem::path allowed_file(std::string_view key, const std::filesystem::path& given,
                                   const config::HttpOptions& options);

// For a model of the catalog, which no request may cause to be downloaded.
void require_fetched(const std::string& name);

}  // namespace saccade::server
