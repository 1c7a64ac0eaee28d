#include "video/timeline.h"

#include <cmath>
#include <limits>

namespace saccade::video {
namespace {

constexpr double assumed_frame_rate = 25;
constexpr double hour = 3600;

// Matroska and FLV round their times to milliseconds, which puts some just before their slot.
constexpr double rounding = 0.001;

}  // namespace

Timeline::Timeline(double frame_rate, bool clock_may_jump)
    : frame_time_(1 / (frame_rate > 0 ? frame_rate : assumed_frame_rate)),
      longest_gap_(clock_may_jump ? hour : std::numeric_limits<double>::infinity()) {}

double Timeline::place(std::optional<double> stamp) {
  double seconds = last_ ? *last_ + frame_time_ : 0;
  if (stamp) {
    const double stated = origin_ ? *stamp - *origin_ : 0;
    const double gap = origin_ ? stated - *last_ : 0;
    // A repeated stamp can differ from the last time by rounding alone.
    if (gap > 1e-7 && gap < longest_gap_) {
      seconds = stated;
    } else {
      origin_ = *stamp - seconds;
    }
  }
  last_ = seconds;
  return seconds;
}

bool RateLimit::admit(double seconds) {
  if (fps_ <= 0) {
    return true;
  }
  const double slot = std::floor((seconds + rounding) * fps_);
  if (slot <= last_slot_) {
    return false;
  }
  last_slot_ = slot;
  return true;
}

}  // namespace saccade::video
