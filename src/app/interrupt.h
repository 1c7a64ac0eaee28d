#pragma once

namespace saccade::app {

// Makes Ctrl-C and SIGTERM end the process at once, even as a container's first process.
void end_at_interrupt();

// From now on there is something to lose: the first signal only sets interrupted(), and a second
// ends the process.
void defer_first_interrupt();

bool interrupted();

}  // namespace saccade::app
