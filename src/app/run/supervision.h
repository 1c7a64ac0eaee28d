#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <thread>

#include "service/service.h"

namespace saccade::app {

// Ends the process with status 1 and a message, unless it is destroyed within that time.
class ExitDeadline {
 public:
  ExitDeadline(std::chrono::milliseconds time, std::string message);

 private:
  std::jthread thread_;
};

struct SupervisionOptions {
  bool shows_progress = false;
  bool stops_on_time = false;  // The process ends within two seconds of a signal, come what may.
};

// Watches over a run from the main thread. It must live until the run's outputs are closed.
class Supervisor {
 public:
  Supervisor(service::Service& service, SupervisionOptions options)
      : service_(service), options_(options) {}

  // Until the run ends, is interrupted, or meets a fatal fault.
  void wait_for_reason_to_stop();

  void stop_and_drain();

  bool met_fault() const { return met_fault_; }

 private:
  bool notices_fault();
  void show_progress() const;

  service::Service& service_;
  const SupervisionOptions options_;
  std::chrono::steady_clock::time_point last_look_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point patient_until_;
  bool met_fault_ = false;
  std::optional<ExitDeadline> deadline_;
};

}  // namespace saccade::app
