#include "video/camera/camera_timing.h"

#include <algorithm>

namespace saccade::video {
namespace {

constexpr Seconds healthy_while(30);
constexpr double jitter = 1.5;

constexpr double longest_pause = 60;
constexpr Seconds longest_catch_up(0.25);

}  // namespace

Backoff::Backoff(double least, double most, std::uint32_t seed)
    : least_(least), most_(std::max(least, most)), next_(least), random_(seed) {}

Seconds Backoff::after(Seconds healthy) {
  if (healthy >= healthy_while) {
    reset();
  }
  const double shortest = std::max(std::min(next_, most_ / jitter), least_);
  next_ = shortest * 2;
  return Seconds(
      std::uniform_real_distribution(shortest, std::min(shortest * jitter, most_))(random_));
}

TimePoint Pacer::due(std::optional<double> time, double duration, double speed, TimePoint now) {
  const double stated = time && last_time_ ? *time - *last_time_ : 0;
  const double step = stated > 0 && stated <= longest_pause ? stated : last_duration_;
  due_ = due_ ? later(*due_, Seconds(step / speed)) : now;
  if (now - *due_ > longest_catch_up) {
    due_ = now;
  }
  last_time_ = time;
  last_duration_ = duration;
  return *due_;
}

bool Hourly::is_due(TimePoint now) {
  if (last_ && now - *last_ < std::chrono::hours(1)) {
    return false;
  }
  last_ = now;
  return true;
}

TimePoint later(TimePoint start, Seconds wait) {
  return start + std::chrono::duration_cast<TimePoint::duration>(wait);
}

}  // namespace saccade::video
