#pragma once

#include <string_view>

namespace saccade {

// The library's version, as MAJOR.MINOR.PATCH.
std::string_view version();

}  // namespace saccade
