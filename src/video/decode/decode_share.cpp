#include "video/decode/decode_share.h"

#include <algorithm>
#include <cmath>

#include "video/file/reader.h"
#include "video/sleep/sleep_pool.h"

namespace saccade::video {
namespace {

// Longer than a usual keyframe interval, so that the average covers cameras of every phase.
constexpr Seconds memory(3);

constexpr int most_starting = 4;
constexpr std::chrono::milliseconds poll_interval(100);

}  // namespace

DecodeShare::DecodeShare() : DecodeShare(std::make_shared<SleepPool>()) {}

double DecodeShare::report(double frames, Seconds time, TimePoint now) {
  const std::lock_guard lock(mutex_);
  const double kept = std::exp(-std::max(Seconds(now - reported_at_) / memory, 0.0));
  reported_at_ = std::max(reported_at_, now);
  frames_ = frames_ * kept + frames;
  seconds_ = seconds_ * kept + time.count();
  return frames_ / seconds_;
}

std::shared_ptr<void> DecodeShare::take_turn_to_start(const std::function<bool()>& stopping) {
  std::unique_lock lock(mutex_);
  while (starting_ >= most_starting && !stopping()) {
    turn_ended_.wait_for(lock, poll_interval);
  }
  if (stopping()) {
    return nullptr;
  }
  ++starting_;
  lock.unlock();
  return {this, [](DecodeShare* self) {
            const std::lock_guard ending(self->mutex_);
            --self->starting_;
            self->turn_ended_.notify_one();
          }};
}

std::shared_ptr<DecodeShare> make_decode_share() {
  return std::make_shared<DecodeShare>();
}

}  // namespace saccade::video
