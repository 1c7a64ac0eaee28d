#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "video/camera/camera_packet.h"
#include "video/decode/fair_semaphore.h"

namespace saccade::video {

struct SleepPool;

// What the cameras that share a card's decoders, or the cores, know of each other. Safe on any
// thread.
class DecodeShare {
 public:
  DecodeShare();
  explicit DecodeShare(std::shared_ptr<SleepPool> sleep) : sleep_(std::move(sleep)) {}

  // From a camera that lagged: the frames that it decoded in that time. Returns the frames a second
  // that lagging cameras have lately had, on average.
  double report(double frames, Seconds time, TimePoint now);

  // The driver opens decoders one at a time, and a wait inside it cannot be ended. So all but a few
  // cameras wait here instead. Null once `stopping` is true.
  std::shared_ptr<void> take_turn_to_start(const std::function<bool()>& stopping);

  // Each waits until fewer than `most` cameras are decoding a frame there.
  std::shared_ptr<void> take_turn_on_cpu(int most) { return cpu_.take_turn(most); }
  std::shared_ptr<void> take_turn_on_card(int most) { return card_.take_turn(most); }

  SleepPool& sleep() { return *sleep_; }

 private:
  std::shared_ptr<SleepPool> sleep_;
  FairSemaphore cpu_;
  FairSemaphore card_;
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  int starting_ = 0;
  double frames_ = 0;
  double seconds_ = 0;
  TimePoint reported_at_;
};

}  // namespace saccade::video
