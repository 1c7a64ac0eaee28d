#include "video/network/stream_pace.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace saccade::video {
namespace {

// A longer step is a leap of the stream's clock.
constexpr double least_leap = 10;

// Two windows in a row must keep pace, so that one pause in a download does not pass for it.
constexpr double window_seconds = 0.6;
constexpr double window_slack = 0.15;
constexpr double longest_trial = 8;

constexpr double least_burst = 0.3;

// No camera opens with this many seconds of earlier frames.
constexpr double longest_lead = 30;

}  // namespace

void Pace::add(std::optional<double> stamp, double now) {
  longest_wait_ = first_arrival_ ? std::max(longest_wait_, now - last_arrival_) : 0;
  first_arrival_ = first_arrival_.value_or(now);
  last_arrival_ = now;
  if (!stamp) {
    return;
  }
  const double step = *stamp - latest_stamp_.value_or(*stamp);
  const bool leaps = std::abs(step) > least_leap;
  if (leaps || step >= 0) {
    video_ += leaps ? 0 : step;
    longest_step_ = std::max(longest_step_, leaps ? 0 : step);
    latest_stamp_ = stamp;
  }
}

bool Pace::is_real_time(double slack) const {
  return std::abs(video_ - elapsed()) <= elapsed() / 4 + slack;
}

bool Pace::comes_in_bursts() const {
  return video_ > 0 && longest_wait_ > longest_step_ + least_burst;
}

std::optional<Speed> PaceTrial::add(std::optional<double> stamp, double now) {
  whole_.add(stamp, now);
  window_.add(stamp, now);
  if (whole_.video() - whole_.elapsed() > longest_lead) {
    return Speed::faster;
  }
  if (window_.elapsed() < window_seconds) {
    return std::nullopt;
  }
  const Pace& window = last_window_ = std::exchange(window_, {});
  window_.add(stamp, now);
  // Without timestamps, all that shows is that it goes on.
  const bool real_time = whole_.video() == 0 || window.is_real_time(window_slack);
  if (std::exchange(last_was_real_time_, real_time) && real_time) {
    return Speed::real_time;
  }
  if (whole_.elapsed() < longest_trial) {
    return std::nullopt;
  }
  if (real_time || whole_.is_real_time(1)) {
    return Speed::real_time;
  }
  return whole_.video() > whole_.elapsed() && window.video() > window.elapsed() * 1.25
             ? Speed::faster
             : Speed::slower;
}

bool PaceTrial::was_real_time() const {
  return window_.is_real_time(window_slack) &&
         (last_was_real_time_ || window_.elapsed() > window_seconds / 2);
}

}  // namespace saccade::video
