#pragma once

#include <cstdint>
#include <limits>

#include "video/timeline.h"

namespace saccade::video {

// Which of a source's frames are analysed. Times are in seconds since its first frame.
struct Sampling {
  double fps = 0;  // 0 takes all.
  double start = 0;
  double end = std::numeric_limits<double>::infinity();
};

// Numbers a source's frames in the order of display, counts their `pts` from the first, and picks
// those to analyse. A copy foretells the picks among frames that are not decoded yet.
class FramePicker {
 public:
  explicit FramePicker(const Sampling& sampling) : sampling_(sampling), limit_(sampling.fps) {}

  // Numbers the next frame, and says whether it is picked.
  bool pick(double clock);

  // Numbers that many frames that are not, of which the last has that time.
  void pass(double clock, std::int64_t frames = 1);

  // These are of the frames that have a number.
  std::int64_t numbered() const { return numbered_; }
  double pts() const { return pts_; }
  bool has_started() const;
  bool has_ended() const;

 private:
  Sampling sampling_;
  RateLimit limit_;
  std::int64_t numbered_ = 0;
  double origin_ = 0;
  double pts_ = 0;
};

}  // namespace saccade::video
