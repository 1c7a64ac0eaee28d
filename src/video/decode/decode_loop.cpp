#include "video/decode/decode_loop.h"

namespace saccade::video {

std::optional<Frame> DecodeLoop::next(Decoder& decoder, const Timing& times_of) {
  while (const AVFrame* decoded = decoder.receive()) {
    if (const std::optional<PacketTimes> times = times_of(*decoded)) {
      number(times->clock);
      if (limit_.admit(pts_)) {
        return keep(decoder, *times);
      }
      ++counts_.skipped;
    }
  }
  return std::nullopt;
}

void DecodeLoop::skip(double clock) {
  number(clock);
  ++counts_.skipped;
}

double DecodeLoop::pts_of(double clock) const {
  if (numbered_ == 0) {
    return 0;
  }
  return clock - origin_ > pts_ ? clock - origin_ : pts_ + least_frame_time;
}

void DecodeLoop::number(double clock) {
  pts_ = pts_of(clock);
  if (numbered_++ == 0) {
    origin_ = clock;
  }
}

Frame DecodeLoop::keep(Decoder& decoder, const PacketTimes& times) {
  try {
    Frame frame = decoder.keep();
    frame.index = numbered_ - 1;
    frame.pts = pts_;
    frame.decoded_at = std::chrono::steady_clock::now();
    frame.position = times.position;
    frame.arrived_at = times.arrived_at;
    frame.time = times.time;
    return frame;
  } catch (...) {
    ++counts_.undecoded;
    throw;
  }
}

}  // namespace saccade::video
