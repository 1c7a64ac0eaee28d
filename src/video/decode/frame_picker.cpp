#include "video/decode/frame_picker.h"

namespace saccade::video {
namespace {

// Records give `pts` to a microsecond, and a range must take the frames that they show inside it.
constexpr double rounding = 5e-7;

}  // namespace

// The rate's slots do not move with `start`, so a range has the same frames as the whole.
bool FramePicker::pick(double clock) {
  pass(clock);
  return limit_.admit(pts_) && has_started() && !has_ended();
}

void FramePicker::pass(double clock, std::int64_t frames) {
  if (numbered_ == 0) {
    origin_ = clock;
  } else {
    pts_ = clock - origin_ > pts_ ? clock - origin_ : pts_ + least_frame_time;
  }
  numbered_ += frames;
}

bool FramePicker::has_started() const {
  return pts_ + rounding >= sampling_.start;
}

bool FramePicker::has_ended() const {
  return pts_ + rounding >= sampling_.end;
}

}  // namespace saccade::video
