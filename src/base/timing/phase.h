#pragma once

#include <string_view>

namespace saccade {

// At debug level, logs that a phase of starting or ending is over, and the program's age.
void log_phase(std::string_view what);

}  // namespace saccade
