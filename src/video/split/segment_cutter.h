#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "video/packets/frame_parser.h"
#include "video/split/segment.h"

namespace saccade::video {

// Whether that kind of video has keyframes from which a new decoder gives the very same pictures.
bool can_be_cut(const AVCodecParameters& codec);

// Whether this is one, given the parameter sets that it needs.
bool starts_afresh(const AVPacket& packet, const AVCodecParameters& codec);

// Cuts a file's packets into segments. Where it cannot cut, the open segment grows.
class SegmentCutter {
 public:
  using Segments = std::deque<std::shared_ptr<Segment>>;

  // With `checks_order` it reads each frame's header, to see that the stamps are in the order of
  // display. Otherwise only decoding every frame can show that. The codec must outlive it.
  SegmentCutter(const AVCodecParameters& codec, bool checks_order);

  // Both add to the last of the segments while it is open, and may begin another.
  void add(const AVPacket& packet, Segments& segments);
  void end(Segments& segments);

 private:
  struct Examined {
    CodedFrame frame;
    bool may_start = false;
    bool sound = true;
  };

  struct Place {
    std::int64_t stamp = 0;
    int order = 0;
  };

  Examined examine(const AVPacket& packet);
  bool keeps_order(const AVPacket& packet, bool restarts);
  void settle(Segments& segments);
  void append(Examined next, Segments& segments);

  const AVCodecParameters& codec_;
  std::optional<FrameParser> parser_;
  std::optional<Place> last_place_;
  bool has_own_headers_ = false;  // A packet has brought others than those of the codec.
  std::vector<Examined> held_;    // A keyframe to cut at, and those that are shown before it.
  std::int64_t latest_ = 0;       // Among the open segment's stamps.
  std::int64_t floor_ = 0;        // Its further stamps must be later than this.
};

}  // namespace saccade::video
