#pragma once

#include <cstdint>
#include <optional>

#include "video/timeline.h"

namespace saccade::video {

// Numbers a camera's frames, in the order of display, counts their `pts` from the first, and
// applies its `fps`.
class FramePicker {
 public:
  struct Pick {
    std::int64_t index = 0;
    double pts = 0;
  };

  explicit FramePicker(double fps) : limit_(fps) {}

  // Nothing for a frame that is to be skipped.
  std::optional<Pick> pick(double clock) {
    const Pick found = pass(clock);
    return limit_.admit(found.pts) ? std::optional(found) : std::nullopt;
  }

  bool would_pick(double clock) const { return FramePicker(*this).pick(clock).has_value(); }

  // For a frame that was never decoded because it would not have been picked.
  Pick pass(double clock) {
    if (next_index_ == 0) {
      origin_ = clock;
    } else {
      pts_ = clock - origin_ > pts_ ? clock - origin_ : pts_ + least_frame_time;
    }
    return {next_index_++, pts_};
  }

 private:
  RateLimit limit_;
  std::int64_t next_index_ = 0;
  double origin_ = 0;
  double pts_ = 0;
};

}  // namespace saccade::video
