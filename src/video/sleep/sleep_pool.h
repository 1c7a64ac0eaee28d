#pragma once

#include "video/sleep/keyframe_decoders.h"
#include "video/sleep/wake_queue.h"

namespace saccade::video {

// What one device's cameras with `sleep` share.
struct SleepPool {
  // A card's driver gives 288 decoders, and no other process can open it while all are taken.
  static constexpr int usual_most_awake = 272 - KeyframeDecoders::most_kept;

  explicit SleepPool(int most_awake = usual_most_awake) : queue(most_awake) {}

  KeyframeDecoders keyframes;
  WakeQueue queue;
};

}  // namespace saccade::video
