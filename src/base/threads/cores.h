#pragma once

namespace saccade {

// The cores that this process may use, given its affinity and its container's CPU quota.
int available_cores();

}  // namespace saccade
