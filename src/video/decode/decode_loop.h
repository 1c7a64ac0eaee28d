#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "video/camera/camera_packet.h"
#include "video/decode/decoder.h"
#include "video/timeline.h"

namespace saccade::video {

// Takes a source's frames out of its decoders, for files and cameras alike. It numbers them in the
// order of display, counts their `pts` from the first, and applies `fps`. Its owner feeds the
// decoder, and may change to another between calls.
class DecodeLoop {
 public:
  // Asked once about each decoded frame. Nothing passes the frame over, with no number.
  using Timing = std::function<std::optional<PacketTimes>(const AVFrame& decoded)>;

  DecodeLoop(double fps, FrameCounts& counts) : limit_(fps), counts_(counts) {}

  // The next frame that `fps` keeps, or nothing once the decoder needs a packet.
  std::optional<Frame> next(Decoder& decoder, const Timing& times_of);

  bool would_keep(double clock) const { return RateLimit(limit_).admit(pts_of(clock)); }

  // For a frame that was never decoded because it would not have been kept.
  void skip(double clock);

  // How many frames have a number, kept or skipped.
  std::int64_t numbered() const { return numbered_; }

 private:
  double pts_of(double clock) const;
  void number(double clock);
  Frame keep(Decoder& decoder, const PacketTimes& times);

  RateLimit limit_;
  FrameCounts& counts_;
  std::int64_t numbered_ = 0;
  double origin_ = 0;
  double pts_ = 0;  // Of the last frame that was numbered.
};

}  // namespace saccade::video
