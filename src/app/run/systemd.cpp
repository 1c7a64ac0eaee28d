#include "app/run/systemd.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

namespace saccade::app {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::int64_t number_in(const char* name) {
  const std::string_view text = variable(name);
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

void notify_systemd(std::string_view message) {
  const std::string_view path = variable("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(address.sun_path)) {
    return;
  }
  path.copy(address.sun_path, path.size());
  if (path.front() == '@') {
    address.sun_path[0] = '\0';
  }
  const int descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (descriptor >= 0) {
    sendto(descriptor, message.data(), message.size(), MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&address),
           offsetof(sockaddr_un, sun_path) + path.size());
    close(descriptor);
  }
}

void notify_systemd_of_reload() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  notify_systemd(fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now / std::chrono::microseconds(1)));
}

SystemdWatchdog::SystemdWatchdog() {
  const std::int64_t watched = number_in("WATCHDOG_PID");
  if (watched == 0 || watched == getpid()) {
    period_ = std::chrono::microseconds(number_in("WATCHDOG_USEC") / 3);
  }
}

void SystemdWatchdog::beat() {
  const auto now = std::chrono::steady_clock::now();
  if (period_.count() > 0 && now >= next_) {
    next_ = now + period_;
    notify_systemd("WATCHDOG=1");
  }
}

}  // namespace saccade::app
