#pragma once

#include <string>
#include <string_view>

namespace saccade::pipeline {

// Whether it starts with a scheme and "://".
bool is_url(std::string_view text);

// A URL, or a message that ends in one, without its user, its password and the values of query
// parameters that look secret. Text with no URL is left as it is.
std::string without_credentials(std::string_view text);

}  // namespace saccade::pipeline
