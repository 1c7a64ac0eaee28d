#pragma once

#include <string>
#include <string_view>

namespace saccade {

// A % that starts no escape stands for itself, and so does a +.
std::string percent_decoded(std::string_view text);

// For a name inside a URL's path or query: only letters, digits and "-._~" stay as they are.
std::string percent_encoded(std::string_view text);

}  // namespace saccade
