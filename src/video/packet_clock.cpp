#include "video/packet_clock.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace saccade::video {
namespace {

constexpr double assumed_frame_rate = 25;
constexpr double longest_pause = 10;
constexpr double shortest_frame = 0.001;
constexpr double deepest_reordering = 16;
constexpr double frames_averaged = 16;
constexpr double rounding = 1e-6;

}  // namespace

void PacketClock::begin_stream(double frame_rate, bool clock_may_jump) {
  frame_time_ = 1 / (frame_rate > 0 ? frame_rate : assumed_frame_rate);
  longest_gap_ = clock_may_jump ? std::max(longest_pause, deepest_reordering * frame_time_)
                                : std::numeric_limits<double>::infinity();
  offset_.reset();
  last_decode_stamp_.reset();
}

double PacketClock::place(std::optional<double> stamp, std::optional<double> decode_stamp,
                          bool key) {
  const std::optional<double> last = std::exchange(last_decode_stamp_, decode_stamp);
  const bool rose = last && decode_stamp && *decode_stamp > *last;
  if (!stamp || !offset_ || !is_believable(*stamp + *offset_, rose, key)) {
    // Frames shown before an open group's keyframe follow it, even at the start.
    latest_before_ = latest_ - (key && !offset_ ? deepest_reordering * frame_time_ : 0);
    latest_ += frame_time_;
    if (stamp) {
      offset_ = latest_ - *stamp;
    }
    return latest_;
  }
  const double time = *stamp + *offset_;
  const double advance = std::clamp(time - latest_, 0.0, deepest_reordering * frame_time_);
  frame_time_ = std::max(shortest_frame, frame_time_ + (advance - frame_time_) / frames_averaged);
  if (time > latest_) {
    latest_before_ = std::exchange(latest_, time);
  }
  return time;
}

bool PacketClock::is_believable(double time, bool decode_stamp_rose, bool key) const {
  if (time > latest_ + rounding) {
    return time - latest_ < longest_gap_;
  }
  if (key || time > latest_ - rounding) {
    return false;
  }
  return time > latest_before_ + rounding ||
         (decode_stamp_rose && latest_ - time < deepest_reordering * frame_time_);
}

}  // namespace saccade::video
