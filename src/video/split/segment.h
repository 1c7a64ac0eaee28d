#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "video/libav/libav.h"

namespace saccade::video {

struct CodedFrame {
  AvPacket packet;
  bool restarts = false;     // Neither it nor a later one needs any before it.
  bool is_reference = true;  // Others in its temporal layer may need it.
  int layer = 0;

  // An edit list has packets decoded only for the sake of others.
  bool is_shown() const { return (packet->flags & AV_PKT_FLAG_DISCARD) == 0; }
};

// One or more groups of pictures, which a new decoder can decode by themselves.
//
// In an open group some frames follow their keyframe but are shown before it, and need the group
// before. So they end that group's segment, after a hidden copy of their keyframe.
struct Segment {
  std::vector<CodedFrame> frames;  // In the order of decoding.
  std::size_t bytes = 0;
  bool closed = false;       // It gets no more frames.
  std::size_t borrowed = 0;  // Once closed: the place of that copy, or else the number of frames.
  // It is sound and of a bounded size, and its stamps tell which frames it will give in what order.
  bool regular = true;

  // The stamps of the frames that it shows, rising.
  std::vector<std::int64_t> stamps() const;
};

// What one decoder is to do for a segment.
struct SegmentPlan {
  struct Shown {
    std::int64_t stamp = 0;
    bool decoded = false;
    bool picked = false;
  };

  std::vector<Shown> shown;             // In the order of display.
  std::vector<const CodedFrame*> sent;  // The segment's, in the order of decoding.
  std::size_t picked = 0;
};

// Leaves out the frames that no picked one needs. `picks` has an answer for each of its stamps().
SegmentPlan plan_segment(const Segment& segment, const std::vector<bool>& picks);

}  // namespace saccade::video
