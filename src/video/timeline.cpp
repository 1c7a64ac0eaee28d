#include "video/timeline.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "video/libav/libav.h"

namespace saccade::video {
namespace {

constexpr double assumed_frame_rate = 25;
constexpr double hour = 3600;
constexpr double deepest_reordering = 16;  // Frames.
constexpr double rounding = 1e-6;

// A live stream's run of B-frames is within one of these.
constexpr double usual_run = 4;
constexpr double usual_reordering_seconds = 1;

// Guessed times that have run this many seconds ahead of the stamps are not waited out.
constexpr double longest_overshoot = 1;

// Matroska and FLV round their times to milliseconds, which puts some just before their slot.
constexpr double container_rounding = 0.001;

}  // namespace

std::optional<double> seconds_of(std::int64_t stamp, AVRational unit) {
  if (stamp == AV_NOPTS_VALUE) {
    return std::nullopt;
  }
  return static_cast<double>(stamp) * unit.num / unit.den;
}

Stamp stamp_of(const AVPacket& packet, AVRational unit) {
  return {.shown = seconds_of(packet.pts == AV_NOPTS_VALUE ? packet.dts : packet.pts, unit),
          .decoded = seconds_of(packet.dts, unit),
          .in_order = (packet.flags & AV_PKT_FLAG_KEY) != 0};
}

void Timeline::begin_stream(double frame_rate, bool clock_may_jump) {
  if (latest_) {
    const auto steps = static_cast<double>(frames_ - 1);
    const double last_frame = *latest_ > start_ ? (*latest_ - start_) / steps : frame_time_;
    start_ = *latest_ + last_frame;
  }
  frame_time_ = last_measured_ = 1 / (frame_rate > 0 ? frame_rate : assumed_frame_rate);
  longest_gap_ = clock_may_jump ? hour : std::numeric_limits<double>::infinity();
  frames_ = jumps_in_a_row_ = 0;
  latest_ = offset_ = former_offset_ = last_decoded_ = std::nullopt;
  arrival_clock_.reconnect();
}

double Timeline::place(const Stamp& stamp) {
  ++frames_;
  const double time = repair(stamp);
  last_decoded_ = stamp.decoded;
  return stamp.arrival ? arrival_clock_.hold(time, *stamp.arrival, frame_time_) : time;
}

double Timeline::repair(const Stamp& stamp) {
  const double expected = latest_ ? *latest_ + frame_time_ : start_;
  if (!stamp.shown || (offset_ && std::abs(*stamp.shown + *offset_ - stated_) < rounding)) {
    has_guessed_ = true;
    latest_ = expected;
    return expected;
  }
  if (!offset_) {
    offset_ = expected - *stamp.shown;
    // Frames that are shown before an open group's keyframe follow it, even at the start.
    stated_ = expected - deepest_reordering * frame_time_;
    return advance(expected);
  }
  if (former_offset_) {
    const double as_before = *stamp.shown + *former_offset_;
    if ((is_later(as_before) || is_reordered(as_before, stamp)) &&
        std::abs(as_before - expected) < std::abs(*stamp.shown + *offset_ - expected)) {
      offset_ = std::exchange(former_offset_, std::nullopt);
    }
  }
  const double time = *stamp.shown + *offset_;
  if (is_reordered(time, stamp)) {
    has_reordered_ = true;
    return time;
  }
  learn_frame_time(time);
  if (is_later(time)) {
    jumps_in_a_row_ = 0;
    return advance(time);
  }
  if (jumps_in_a_row_ == 0 || !former_offset_) {
    former_offset_ = offset_;
  }
  jumps_in_a_row_ = std::min(jumps_in_a_row_ + 1, 2);
  offset_ = expected - *stamp.shown;
  return advance(expected);
}

bool Timeline::is_reordered(double time, const Stamp& stamp) const {
  if (stamp.in_order || time > stated_ - rounding) {
    return false;
  }
  if (frames_when_stated_ == 1 && static_cast<double>(frames_ - 1) > deepest_reordering) {
    return false;
  }
  const bool decoded_later = last_decoded_ && stamp.decoded && *stamp.decoded > *last_decoded_;
  // A clock that runs backwards makes one jump after another.
  if (time <= stated_before_ + rounding || jumps_in_a_row_ > 1) {
    return decoded_later && stated_ - time < deepest_reordering * frame_time_;
  }
  // After one stamp that was far ahead, the frames that follow it would all pass for B-frames.
  return decoded_later || has_reordered_ || !stamp.arrival ||
         stated_ - time < std::max(usual_reordering_seconds, usual_run * (time - stated_before_));
}

bool Timeline::is_later(double time) const {
  return time > stated_ + rounding && time > *latest_ - longest_overshoot &&
         time - *latest_ < longest_gap_;
}

// The stretch between two stamps may hold a real gap, so the shorter of two measures is taken.
void Timeline::learn_frame_time(double time) {
  if (has_guessed_ && time > stated_ + rounding) {
    const double measured = (time - stated_) / static_cast<double>(frames_ - frames_when_stated_);
    frame_time_ = std::min(measured, std::exchange(last_measured_, measured));
  }
}

double Timeline::advance(double time) {
  stated_before_ = std::exchange(stated_, time);
  frames_when_stated_ = frames_;
  has_guessed_ = has_reordered_ = false;
  latest_ = latest_ && time < *latest_ + rounding ? *latest_ + least_frame_time : time;
  return *latest_;
}

bool RateLimit::admit(double seconds) {
  if (fps_ <= 0) {
    return true;
  }
  const double slot = std::floor((seconds + container_rounding) * fps_);
  if (slot <= last_slot_) {
    return false;
  }
  last_slot_ = slot;
  return true;
}

}  // namespace saccade::video
