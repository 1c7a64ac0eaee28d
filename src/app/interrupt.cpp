#include "app/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

#include "base/threads/shutdown.h"

namespace saccade::app {
namespace {

// `timeout` and some supervisors signal the process and then its group: that is one request.
constexpr std::int64_t echo_milliseconds = 100;

std::atomic<bool> deferring = false;
std::atomic<std::int64_t> first_signal_at = 0;

std::int64_t milliseconds_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return std::int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000 + 1;
}

void handle(int number) {
  const std::int64_t now = milliseconds_now();
  std::int64_t first = 0;
  if (deferring &&
      (first_signal_at.compare_exchange_strong(first, now) || now - first < echo_milliseconds)) {
    begin_shutdown();
    return;
  }
  // Dying of the signal itself lets a shell's loop stop too. Process 1 cannot, so it exits.
  std::signal(number, SIG_DFL);
  std::raise(number);
  _exit(128 + number);
}

}  // namespace

void end_at_interrupt() {
  struct sigaction action{};
  action.sa_handler = handle;
  action.sa_flags = SA_RESTART | SA_NODEFER;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

void defer_first_interrupt() {
  deferring = true;
}

bool interrupted() {
  return shutting_down();
}

}  // namespace saccade::app
