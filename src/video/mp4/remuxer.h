#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "result/frame.h"
#include "video/packets/packet_feed.h"

namespace saccade::video {

struct StreamFormat;

// What a SourceBuffer needs before any fragment.
struct InitSegment {
  std::string mime_type;  // Such as `video/mp4; codecs="avc1.64001f"`.
  std::string bytes;      // Holds the rotation and the pixels' aspect, which the browser applies.
};

// One frame, for a SourceBuffer in its default "segments" mode.
struct Fragment {
  // Comes with the first fragment, and with the first after a new stream or new parameter sets.
  // Append it first, after changeType() if the MIME type is another. Media time runs on across it.
  std::optional<InitSegment> init;
  std::string bytes;
  bool key = false;
  StreamPosition position;  // That of the Frame which this one is decoded to.
  double media_time = 0;    // When it is shown: the `mediaTime` of requestVideoFrameCallback.
};

// Turns one viewer's packets into fragmented MP4 for Media Source Extensions, without re-encoding.
//
// Media time is 0 at the first fragment, and has no gaps. It is a frame's stamp plus an offset,
// which changes only with a new stream, a jump of the camera's clock, or packets left out.
class Remuxer {
 public:
  // Gives nothing until a keyframe has come. The caller may leave packets out, as for a slow
  // viewer: then it waits for a keyframe again. Throws Error, naming the codec, for any but H.264,
  // HEVC, AV1 and VP9; it can still be used for a later stream.
  std::optional<Fragment> remux(const Packet& packet);

  // When the frame at that position is shown. Nothing unless it is among the last 1024 fragments.
  std::optional<double> media_time(const StreamPosition& position) const;

 private:
  struct Shown {
    StreamPosition position;
    double media_time = 0;
  };

  bool join(const Packet& packet, Fragment& fragment);
  void remember(const Fragment& fragment);

  std::shared_ptr<const StreamFormat> format_;  // Of the last init segment.
  std::optional<std::int64_t> next_serial_;     // Nothing while waiting for a keyframe.
  double joined_at_ = 0;                        // The time of the keyframe that ended the wait.
  double offset_ = 0;                           // From a packet's time to media time.
  double end_ = 0;                              // Of all that has been given, in media time.
  std::int64_t decode_ticks_ = 0;
  std::uint32_t sequence_ = 0;
  std::deque<Shown> shown_;
};

}  // namespace saccade::video
