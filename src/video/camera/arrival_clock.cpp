#include "video/camera/arrival_clock.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace saccade::video {
namespace {

// All times are in seconds.
constexpr double least_tolerance = 0.5;
constexpr double packets_averaged = 16;
constexpr double review_period = 1;
constexpr double steering_time = 1;
constexpr double settled_after = 3;
constexpr double least_leap = 4;  // Times the step before it.

// Servers open a connection with all the frames since the last keyframe.
constexpr double opening_time = 2;
constexpr double longest_backlog = 20;
constexpr double longest_likely_frame = 0.2;

}  // namespace

double ArrivalClock::hold(double time, double arrival, double frame_time) {
  ++packets_;
  if (!is_connected_) {
    connect(time, arrival, frame_time);
    return held_;
  }
  if (time <= last_time_) {
    return held_ - (last_time_ - time) * last_stretch_;
  }
  const double stated_step = time - std::exchange(last_time_, time);
  review(now_at(arrival));
  admit_backlog(stated_step, arrival, frame_time);
  const double now = now_at(arrival);
  const double waited = arrival - std::exchange(last_arrival_, arrival);
  const double step = without_leap(stated_step, waited, now);
  interval_ += (waited - interval_) / packets_averaged;
  camera_ += step;
  target_ += step * scale_;
  if (!soonest_ || target_ - now > soonest_->lead) {
    soonest_ = {camera_, now, target_ - now};
  }
  const double held = follow_target(step * scale_, now);
  last_stretch_ = (held - held_) / stated_step;
  held_ = held;
  return held;
}

// A new connection's stamps say nothing of how long the camera was away.
void ArrivalClock::connect(double time, double arrival, double frame_time) {
  if (origin_) {
    held_ = std::max(held_ + std::min(interval_, frame_time), arrival - *origin_);
  } else {
    origin_ = arrival - time;
    held_ = time;
  }
  backlog_ = std::min(held_ - (arrival - *origin_), longest_backlog);
  is_connected_ = true;
  connected_at_ = last_arrival_ = arrival;
  packets_ = 1;
  admitted_ = 0;
  last_time_ = time;
  last_step_ = frame_time / scale_;
  last_stretch_ = scale_;
  interval_ = frame_time;
  target_ = held_;
  fitted_ = {camera_, now_at(arrival), 0};
  soonest_.reset();
  reviewed_at_ = fitted_.now;
  reviewed_lead_ = 0;
}

// Frames that come faster than any camera makes them are old ones, and no sign of a fast clock.
void ArrivalClock::admit_backlog(double step, double arrival, double frame_time) {
  const double open_for = arrival - connected_at_;
  if (open_for > std::min(opening_time, static_cast<double>(packets_ - 1) * frame_time / 2)) {
    return;
  }
  const double filmed = static_cast<double>(packets_) * std::max(frame_time, longest_likely_frame);
  const double lead = target_ + step * scale_ - now_at(arrival);
  const double gain =
      std::min({lead, step * scale_, filmed - admitted_, longest_backlog - backlog_});
  if (gain > 0) {
    backlog_ += gain;
    admitted_ += gain;
    soonest_.reset();
  }
}

double ArrivalClock::without_leap(double step, double waited, double now) {
  const double usual = std::exchange(last_step_, step);
  if (step < least_leap * usual || target_ + step * scale_ - now < tolerance()) {
    return step;
  }
  return waited > tolerance() ? waited / scale_ : usual;
}

// Late packets are judged only once they have stopped catching up.
void ArrivalClock::review(double now) {
  if (!soonest_) {
    return;
  }
  const bool is_early = soonest_->lead > tolerance() / 2;
  if (now - (is_early ? reviewed_at_ : soonest_->now) < review_period) {
    return;
  }
  const Reading soonest = *std::exchange(soonest_, std::nullopt);
  reviewed_at_ = now;
  if (is_early || soonest.lead < -tolerance()) {
    fit_to(soonest);
  } else {
    reviewed_lead_ = soonest.lead;
  }
}

void ArrivalClock::fit_to(const Reading& reading) {
  const double passed = reading.now - fitted_.now;
  const double counted = reading.camera - fitted_.camera;
  // An error that comes all at once is a step in the delay. If it is a new rate, it comes again.
  const bool is_sudden =
      passed > settled_after && std::abs(reviewed_lead_) < std::abs(reading.lead) / 3;
  if (!is_sudden && passed > 0 && counted > 0) {
    scale_ = std::abs(passed - counted) < passed / 100 ? 1 : passed / counted;
  }
  target_ = reading.now + (camera_ - reading.camera) * scale_;
  fitted_ = reading;
  reviewed_lead_ = 0;
}

// No frame can have been filmed long after it came.
double ArrivalClock::follow_target(double step, double now) const {
  double time = held_ + step;
  time += (target_ - time) * std::min(step / steering_time, 1.0);
  if (time > now + tolerance()) {
    time = std::min(std::max(now, held_ + interval_), now + tolerance());
  }
  return std::max(time, held_ + std::min(step, least_frame_time));
}

// B-frames put a packet ahead of its turn, by up to the interval between two that are not.
double ArrivalClock::tolerance() const {
  return std::max(least_tolerance, 2 * interval_);
}

}  // namespace saccade::video
