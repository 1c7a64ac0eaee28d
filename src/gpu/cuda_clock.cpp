#include "gpu/cuda_clock.h"

#include <algorithm>
#include <utility>

namespace saccade::gpu {
namespace {

using Clock = std::chrono::steady_clock;

// CUDA gives times as floats, which lose microseconds after a few seconds.
constexpr auto anchor_lifetime = std::chrono::seconds(2);

Clock::duration from_milliseconds(float milliseconds) {
  return std::chrono::round<Clock::duration>(
      std::chrono::duration<double, std::milli>(milliseconds));
}

}  // namespace

DeviceClock::DeviceClock() {
  anchor_.record(stream_.view());
  anchor_.synchronize();
  anchored_at_ = Clock::now();
  // A first use is slow.
  calibrate();
}

Span DeviceClock::span(Stage stage, const Event& begin, const Event& end, int frames,
                       std::size_t bytes) {
  const Clock::duration length = from_milliseconds(end.milliseconds_since(begin));
  const std::lock_guard lock(mutex_);
  if (Clock::now() - anchored_at_ > anchor_lifetime) {
    calibrate();
  }
  const TimePoint start = anchored_at_ + from_milliseconds(begin.milliseconds_since(anchor_));
  return {stage, start, start + length, frames, bytes};
}

// The host hears of an event late, by however long it took to wake. So the new anchor's time is the
// old one's carried forward, unless the clocks have drifted so far that it cannot be true.
void DeviceClock::calibrate() {
  Event next(Event::Use::timing);
  const TimePoint before = Clock::now();
  next.record(stream_.view());
  next.synchronize();
  const TimePoint after = Clock::now();
  const TimePoint carried = anchored_at_ + from_milliseconds(next.milliseconds_since(anchor_));
  anchored_at_ = std::clamp(carried, before, after);
  anchor_ = std::move(next);
}

}  // namespace saccade::gpu
