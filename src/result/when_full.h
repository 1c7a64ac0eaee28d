#pragma once

#include <cstdint>

namespace saccade {

// What becomes of a source's work when the next step has no room for it. A file waits, and loses
// nothing. A camera drops, and counts what it loses, though its packets and frames may wait while
// they come from a recording or a backlog.
enum class WhenFull : std::uint8_t { wait, drop };

}  // namespace saccade
