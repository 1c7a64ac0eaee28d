#pragma once

#include <optional>

namespace saccade::video {

// Turns a stream's timestamps, which may be missing or may jump, into seconds that rise from 0.
class Timeline {
 public:
  // A frame rate of 0 is unknown. Where the clock may jump, a leap of hours is not taken for a gap.
  Timeline(double frame_rate, bool clock_may_jump);

  // Call it once for each frame, in the order of display.
  double place(std::optional<double> stamp);

 private:
  double frame_time_;
  double longest_gap_;
  std::optional<double> last_;
  std::optional<double> origin_;  // The stamp that stands for 0 seconds.
};

// Keeps the first frame in each 1/fps of a second. The slots are fixed, so nothing drifts.
class RateLimit {
 public:
  // 0 keeps every frame.
  explicit RateLimit(double fps) : fps_(fps) {}

  bool admit(double seconds);

 private:
  double fps_;
  double last_slot_ = -1;
};

}  // namespace saccade::video
