#pragma once

#include <string>

#include "bench/ladder/ladder_report.h"

namespace saccade::bench {

// Sentences that name the keys to change, but only for a step that was clearly faster than the
// settings in use. Empty when no step that can be set was measured.
std::string what_to_set(const Climb& climb);

}  // namespace saccade::bench
