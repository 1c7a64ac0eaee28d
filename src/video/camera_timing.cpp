#include "video/camera_timing.h"

#include <algorithm>

namespace saccade::video {
namespace {

constexpr Seconds healthy_while(30);
constexpr double jitter = 1.5;

// No reordering of frames and no jitter moves a stamp this far from where it is expected.
constexpr double leap = 10;
constexpr double longest_recorded_gap = 3600;

constexpr double longest_pause = 60;
constexpr Seconds longest_catch_up(0.25);

}  // namespace

Backoff::Backoff(double least, double most, std::uint32_t seed)
    : least_(least), most_(std::max(least, most)), next_(least), random_(seed) {}

Seconds Backoff::after(Seconds healthy) {
  if (healthy >= healthy_while) {
    next_ = least_;
  }
  const double shortest = std::max(std::min(next_, most_ / jitter), least_);
  next_ = shortest * 2;
  return Seconds(
      std::uniform_real_distribution(shortest, std::min(shortest * jitter, most_))(random_));
}

double StreamClock::place(double stamp, double duration, std::optional<TimePoint> live_arrival,
                          bool may_jump) {
  const double waited =
      live_arrival && last_arrival_ ? Seconds(*live_arrival - *last_arrival_).count() : 0;
  const double step = stamp - last_stamp_.value_or(stamp);
  const bool jumped = step < -leap || step > (live_arrival ? waited + leap : longest_recorded_gap);
  if (!last_stamp_ || (jumped && (may_jump || live_arrival))) {
    offset_ = std::max(end_, newest_ + waited) - stamp;
  }
  last_stamp_ = stamp;
  last_arrival_ = live_arrival;
  const double clock = stamp + offset_;
  newest_ = std::max(newest_, clock);
  end_ = std::max(end_, clock + duration);
  return clock;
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
