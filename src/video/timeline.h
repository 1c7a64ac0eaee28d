#pragma once

#include <cstdint>
#include <optional>

#include "video/camera/arrival_clock.h"

struct AVPacket;
struct AVRational;

namespace saccade::video {

// What a stream says of one frame, in seconds by its own clock.
struct Stamp {
  std::optional<double> shown;
  std::optional<double> decoded;
  bool in_order = true;  // False for a packet that may be shown before some that came earlier.
  std::optional<double> arrival;  // For live video only, by a steady clock.
};

// Nothing for libav's mark of a missing stamp.
std::optional<double> seconds_of(std::int64_t stamp, AVRational unit);

// A packet with no time of showing is taken to be shown when it is decoded.
Stamp stamp_of(const AVPacket& packet, AVRational unit);

// Repairs timestamps, which may be missing, repeat, dip or leap, into seconds that rise from 0. It
// takes frames in the order of display, or packets in the order read. Then only B-frames go back.
class Timeline {
 public:
  // Call it before each connection, or each pass through a file. A frame rate of 0 is unknown.
  // Where the clock may jump, a leap of hours is not taken for a gap.
  void begin_stream(double frame_rate, bool clock_may_jump);

  double place(const Stamp& stamp);

  // The time allowed for a frame that has no stamp.
  double frame_time() const { return frame_time_; }

 private:
  double repair(const Stamp& stamp);
  bool is_reordered(double time, const Stamp& stamp) const;
  bool is_later(double time) const;
  void learn_frame_time(double time);
  double advance(double time);

  double frame_time_ = 0;
  double last_measured_ = 0;  // From the last stretch of frames that had no stamps.
  double longest_gap_ = 0;

  double start_ = 0;  // These two are of the present stream.
  std::int64_t frames_ = 0;
  std::optional<double> latest_;

  std::optional<double> offset_;         // From stamps to times.
  std::optional<double> former_offset_;  // Before the last jump, which may prove to be a dip.
  int jumps_in_a_row_ = 0;               // Counted up to 2.
  double stated_ = 0;                    // The latest time that a stamp gave,
  double stated_before_ = 0;             // and the one before. B-frames lie between the two.
  std::int64_t frames_when_stated_ = 0;
  bool has_guessed_ = false;  // These two are since then.
  bool has_reordered_ = false;
  std::optional<double> last_decoded_;

  ArrivalClock arrival_clock_;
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
