#pragma once

#include <cstdint>
#include <optional>

#include "video/timeline.h"

namespace saccade::video {

// Numbers and times a camera's frames, in the order of display, and applies its `fps`.
class FramePicker {
 public:
  struct Pick {
    std::int64_t index = 0;
    double pts = 0;
  };

  FramePicker(double frame_rate, double fps) : timeline_(frame_rate, false), limit_(fps) {}

  // Nothing for a frame that is to be skipped.
  std::optional<Pick> pick(double clock) {
    const Pick found{next_index_++, timeline_.place(clock)};
    return limit_.admit(found.pts) ? std::optional(found) : std::nullopt;
  }

  bool would_pick(double clock) const { return FramePicker(*this).pick(clock).has_value(); }

  // For a frame that was never decoded because it would not have been picked.
  void pass(double clock) {
    ++next_index_;
    timeline_.place(clock);
  }

 private:
  Timeline timeline_;
  RateLimit limit_;
  std::int64_t next_index_ = 0;
};

}  // namespace saccade::video
