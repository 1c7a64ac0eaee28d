#pragma once

#include <chrono>
#include <string_view>

// systemd's notification protocol. Without $NOTIFY_SOCKET, nothing is sent.
namespace saccade::app {

void notify_systemd(std::string_view message);

// Say READY=1 again afterwards, whether the reload worked or not.
void notify_systemd_of_reload();

// Call beat() often while all is well. It sends as often as $WATCHDOG_USEC asks for.
class SystemdWatchdog {
 public:
  SystemdWatchdog();

  void beat();

 private:
  std::chrono::microseconds period_{0};
  std::chrono::steady_clock::time_point next_;
};

}  // namespace saccade::app
