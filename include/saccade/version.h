#pragma once

#include <string_view>

#include "saccade/export.h"

namespace saccade {

// The library's version, as MAJOR.MINOR.PATCH.
SACCADE_EXPORT std::string_view version();

}  // namespace saccade
