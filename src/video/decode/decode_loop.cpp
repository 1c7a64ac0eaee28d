#include "video/decode/decode_loop.h"

namespace saccade::video {

std::optional<Frame> DecodeLoop::next(Decoder& decoder, const Timing& times_of) {
  while (const AVFrame* decoded = decoder.receive()) {
    if (const std::optional<PacketTimes> times = times_of(*decoded)) {
      if (picker_.pick(times->clock)) {
        return keep(decoder, *times);
      }
      if (picker_.has_ended()) {
        break;
      }
      ++counts_.skipped;
    }
  }
  return std::nullopt;
}

void DecodeLoop::skip(double clock, std::int64_t frames) {
  picker_.pass(clock, frames);
  counts_.skipped += frames;
}

Frame DecodeLoop::keep(Decoder& decoder, const PacketTimes& times) {
  try {
    Frame frame = decoder.keep();
    frame.index = picker_.numbered() - 1;
    frame.pts = picker_.pts();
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
