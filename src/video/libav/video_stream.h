#pragma once

#include <optional>

#include "result/frame.h"
#include "result/picture.h"
#include "video/libav/libav.h"

namespace saccade::video {

// What a container says about its video. It is valid while its demuxer lives.
struct VideoStream {
  const AVCodecParameters* parameters = nullptr;
  AVRational time_base{1, 1};
  double frame_rate = 0;          // 0 when unknown.
  AVRational pixel_aspect{0, 1};  // Beats the codec's own, unless it is 0.
  Orientation orientation;
  bool single_picture = false;
  bool clock_may_jump = false;          // As in a transport stream.
  bool prompt = false;                  // Each frame is wanted as soon as it can be had.
  bool is_picture_file = false;         // Such as JPEG or PNG, rather than a video of one frame.
  bool interlaced = false;              // So the container says, whatever the frames do.
  std::optional<WallTime> recorded_at;  // Its creation time, unless that is a placeholder.
};

// The largest picture that is decoded.
constexpr std::int64_t most_pixels(bool single_picture) {
  return single_picture ? 16000 * 16000 : 8192 * 8192;
}

}  // namespace saccade::video
