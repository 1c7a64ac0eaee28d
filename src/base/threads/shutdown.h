#pragma once

// Whether the process has been asked to end, for code that could otherwise wait for ever.
namespace saccade {

// Safe in a signal handler.
void begin_shutdown() noexcept;

bool shutting_down();

// Waits until a write of up to PIPE_BUF bytes would not block. False when the process is shutting
// down and the reader has made no room for two seconds since.
bool wait_until_writable(int descriptor);

}  // namespace saccade
