#pragma once

#include <thread>

namespace saccade::app {

// Keeps the process's threads off the cores that take the GPU's interrupts, until the thread that
// it gives is stopped. A library must leave that to its program.
std::jthread keep_off_interrupt_cores();

}  // namespace saccade::app
