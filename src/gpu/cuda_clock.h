#pragma once

#include <mutex>

#include "base/timing/recorder.h"
#include "gpu/cuda_owners.h"

namespace saccade::gpu {

// Puts the card's events on the host's clock. Safe on any thread that uses the same card.
class DeviceClock {
 public:
  DeviceClock();

  // For timing events that have completed.
  Span span(Stage stage, const Event& begin, const Event& end, int frames, std::size_t bytes = 0);

 private:
  void calibrate();

  std::mutex mutex_;
  Stream stream_{Stream::Priority::high};
  Event anchor_{Event::Use::timing};
  TimePoint anchored_at_;
};

}  // namespace saccade::gpu
