#pragma once

#include <chrono>

#include "base/log.h"

namespace saccade::gpu {

// Times a call into the driver, which may hold up every other thread's. One that takes at least
// that many milliseconds is logged at debug level.
class SlowCall {
 public:
  explicit SlowCall(const char* what, double least_milliseconds = 2)
      : what_(what), least_milliseconds_(least_milliseconds) {}
  SlowCall(const SlowCall&) = delete;
  SlowCall& operator=(const SlowCall&) = delete;

  ~SlowCall() {
    const std::chrono::duration<double, std::milli> took = Clock::now() - began_;
    if (took.count() >= least_milliseconds_) {
      log::debug("driver: {} took {:.1f} ms", what_, took.count());
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  const char* what_;
  double least_milliseconds_;
  Clock::time_point began_ = Clock::now();
};

}  // namespace saccade::gpu
