#include "base/threads/shutdown.h"

#include <poll.h>

#include <atomic>
#include <cerrno>
#include <chrono>

namespace saccade {
namespace {

constexpr std::chrono::seconds grace(2);
constexpr int poll_milliseconds = 50;

std::atomic<bool> begun = false;

}  // namespace

void begin_shutdown() noexcept {
  begun = true;
}

bool shutting_down() {
  return begun;
}

bool wait_until_writable(int descriptor) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point deadline = Clock::now() + grace;
  do {
    pollfd request{descriptor, POLLOUT, 0};
    const int ready = poll(&request, 1, poll_milliseconds);
    // Any fault is for the write to report.
    if (ready > 0 || (ready < 0 && errno != EINTR)) {
      return true;
    }
    if (!shutting_down()) {
      deadline = Clock::now() + grace;
    }
  } while (Clock::now() < deadline);
  return false;
}

}  // namespace saccade
