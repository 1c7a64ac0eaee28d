#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "video/camera/camera_packet.h"
#include "video/decode/decoder.h"
#include "video/decode/frame_picker.h"

namespace saccade::video {

// Takes a source's frames out of its decoders, for files and cameras alike. Its owner feeds the
// decoder, and may change to another between calls.
class DecodeLoop {
 public:
  // Asked once about each decoded frame. Nothing passes the frame over, with no number.
  using Timing = std::function<std::optional<PacketTimes>(const AVFrame& decoded)>;

  DecodeLoop(const Sampling& sampling, FrameCounts& counts) : picker_(sampling), counts_(counts) {}
  DecodeLoop(const FramePicker& picker, FrameCounts& counts) : picker_(picker), counts_(counts) {}

  // The next frame that is picked, or nothing once the decoder needs a packet or the range has
  // ended.
  std::optional<Frame> next(Decoder& decoder, const Timing& times_of);

  bool would_keep(double clock) const { return FramePicker(picker_).pick(clock); }

  // For frames that were never decoded because they would not have been kept.
  void skip(double clock, std::int64_t frames = 1);

  const FramePicker& picker() const { return picker_; }
  void go_on_from(const FramePicker& picker) { picker_ = picker; }

 private:
  Frame keep(Decoder& decoder, const PacketTimes& times);

  FramePicker picker_;
  FrameCounts& counts_;
};

}  // namespace saccade::video
