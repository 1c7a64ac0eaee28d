#pragma once

#include <cstdint>

#include "video/libav/libav.h"

namespace saccade::video {

// Finds the stretches of zeros that a failed disk or copy leaves in a file. libav passes over many
// of them without a word.
class HoleWatch {
 public:
  // Takes each of the video's packets in turn.
  bool has_hole(AVCodecID codec, const AVPacket& packet);

  // At the file's end: whether it ended in a hole, or holes took whole packets.
  bool misses_data(const AVInputFormat& format, AVStream& video) const;

 private:
  std::int64_t packets_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t padded_packets_ = 0;
  bool ends_in_zeros_ = false;
};

}  // namespace saccade::video
