#pragma once

#include <optional>

namespace saccade::video {

// Turns packets' stamps, in the order read, into the times that Packet::time describes.
class PacketClock {
 public:
  // A frame rate of 0 is unknown. Where the clock may jump, a long leap is not taken for a gap.
  void begin_stream(double frame_rate, bool clock_may_jump);

  double place(std::optional<double> stamp, std::optional<double> decode_stamp, bool key);

  double frame_time() const { return frame_time_; }

 private:
  bool is_believable(double time, bool decode_stamp_rose, bool key) const;

  double frame_time_ = 0;
  double longest_gap_ = 0;
  std::optional<double> offset_;  // From stamps to times.
  std::optional<double> last_decode_stamp_;
  double latest_ = 0;
  double latest_before_ = 0;  // B-frames lie between these two.
};

}  // namespace saccade::video
