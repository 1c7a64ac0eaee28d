#pragma once

#include <memory>
#include <optional>
#include <string>

#include "video/rtsp/depacketiser.h"
#include "video/rtsp/reorder_queue.h"

namespace saccade::video {

// Picks a session's video out of the RTP packets that arrive, and gives its frames.
class RtpVideo {
 public:
  RtpVideo(SdpVideo video, Transport transport, FrameHandler give);

  void receive(std::string_view bytes, TimePoint now);

  // Call expire() at the deadline.
  TimePoint deadline() const { return queue_.deadline(); }
  void expire(TimePoint now) { queue_.expire(now); }

  // As Depacketiser::finish.
  void finish(bool is_announced);

  // Of video that has come, without the leaps of its clock.
  double seconds() const { return static_cast<double>(played_) / video_.clock_rate; }

  // Why no frame has come of the packets since the last one. Empty when there were none.
  std::string explain_silence() const;

 private:
  void start_depacketiser();
  void take(const RtpPacket& packet);
  void correct_codec(std::string_view payload);
  void advance_clock(std::int32_t step);

  SdpVideo video_;
  Transport transport_;
  FrameHandler give_;
  ReorderQueue queue_;
  std::unique_ptr<Depacketiser> depacketiser_;

  std::optional<RtpPacket> last_;  // Its payload is kept apart.
  std::string last_payload_;
  std::int64_t stamp_ = 0;
  std::int64_t played_ = 0;
  bool has_keyframe_ = false;
  int fruitless_packets_ = 0;  // These two are since the last frame.
  std::optional<int> stray_type_;
};

}  // namespace saccade::video
