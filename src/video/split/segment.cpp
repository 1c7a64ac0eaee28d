#include "video/split/segment.h"

#include <algorithm>

namespace saccade::video {

std::vector<std::int64_t> Segment::stamps() const {
  std::vector<std::int64_t> found;
  for (const CodedFrame& frame : frames) {
    if (frame.is_shown()) {
      found.push_back(frame.packet->pts);
    }
  }
  std::ranges::sort(found);
  return found;
}

SegmentPlan plan_segment(const Segment& segment, const std::vector<bool>& picks) {
  SegmentPlan plan;
  for (const std::int64_t stamp : segment.stamps()) {
    plan.shown.push_back({.stamp = stamp, .picked = picks.at(plan.shown.size())});
  }
  plan.picked = std::ranges::count(picks, true);
  const int top_layer = std::ranges::max_element(segment.frames, {}, &CodedFrame::layer)->layer;
  bool serves_later = false;
  for (auto frame = segment.frames.rbegin(); frame != segment.frames.rend(); ++frame) {
    SegmentPlan::Shown hidden;
    SegmentPlan::Shown& shown = frame->is_shown()
                                    ? *std::ranges::lower_bound(plan.shown, frame->packet->pts, {},
                                                                &SegmentPlan::Shown::stamp)
                                    : hidden;
    shown.decoded =
        shown.picked || (serves_later && (frame->is_reference || frame->layer < top_layer));
    if (shown.decoded) {
      plan.sent.push_back(&*frame);
    }
    serves_later = (serves_later || shown.picked) && !frame->restarts;
  }
  std::ranges::reverse(plan.sent);
  return plan;
}

}  // namespace saccade::video
