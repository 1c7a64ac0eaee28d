#include "app/run/supervision.h"

#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "app/interrupt.h"
#include "app/run/summary.h"
#include "app/run/systemd.h"
#include "base/log.h"
#include "base/log_output.h"
#include "base/threads/shutdown.h"

namespace saccade::app {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto poll_time = 20ms;

}  // namespace

ExitDeadline::ExitDeadline(std::chrono::milliseconds time, std::string message)
    : thread_([time, message = std::move(message)](const std::stop_token& stop) {
        std::mutex unshared;
        std::unique_lock lock(unshared);
        std::condition_variable_any never;
        if (!never.wait_for(lock, stop, time, [&] { return stop.stop_requested(); })) {
          log::error("{}", message);
          log::drain();
          std::_Exit(1);
        }
      }) {}

void Supervisor::wait_for_reason_to_stop() {
  SystemdWatchdog watchdog;
  notify_systemd("READY=1");
  while (!service_.wait_for(poll_time)) {
    if (interrupted()) {
      if (options_.stops_on_time) {
        deadline_.emplace(1800ms, "ending now, with work unfinished: two seconds have passed");
      }
      log::info("finishing the batches in flight; interrupt again to end at once");
      break;
    }
    if (notices_fault()) {
      break;
    }
    watchdog.beat();
    show_progress();
  }
  notify_systemd("STOPPING=1");
}

void Supervisor::stop_and_drain() {
  service_.stop();
  while (!service_.wait_for(poll_time)) {
    notices_fault();
  }
  log::set_status_line("");
}

bool Supervisor::notices_fault() {
  const Clock::time_point now = Clock::now();
  // The process was suspended, and its lanes only seem to have taken that long.
  if (now - std::exchange(last_look_, now) > 2s) {
    const std::chrono::duration<double> timeout(service_.config()->pipeline.lane_timeout);
    patient_until_ = now + std::chrono::duration_cast<Clock::duration>(timeout);
  }
  const std::optional<std::string> fault =
      met_fault_ || now < patient_until_ ? std::nullopt : service_.fatal_fault();
  if (fault) {
    met_fault_ = true;
    deadline_.emplace(3s, "ending now, with work unfinished: the fault keeps it from finishing");
    log::error("{}; ending, so that a restart can recover", *fault);
    begin_shutdown();
  }
  return met_fault_;
}

void Supervisor::show_progress() const {
  if (options_.shows_progress) {
    log::set_status_line(progress_line(service_.status().statistics));
  }
}

}  // namespace saccade::app
