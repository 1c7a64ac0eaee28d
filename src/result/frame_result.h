#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "result/event.h"
#include "result/frame.h"
#include "result/object.h"
#include "result/source.h"

namespace saccade::result {

// One analysed frame, as it passes through the stages and comes to the sinks.
struct FrameResult {
  std::shared_ptr<const Source> source;
  // Declared before the frame, so that the pixels are back in their pool when the token ends.
  InFlightToken token;
  Frame frame;                  // Has its pixels when the source is a camera, or a sink needs them.
  std::vector<Object> objects;  // Best first.
  Extras extras;
  std::vector<Event> events;
  // Those that a cooldown held back. They are only to be counted, and have no id or evidence.
  std::vector<Event> muted_events;
  std::vector<RuleCounts> counts;  // Of each of the source's rules, after this frame.
  std::shared_ptr<const ModelInfo>
      model;           // Whose labels the classes are. Null for the run's first.
  bool still = false;  // It has not changed, and repeats the objects of the last one that did.
  // For `privacy.blur`. It has weak, ignored and unreported boxes too, and is in no record.
  std::vector<Box> blurred;
  std::optional<Box> region;  // In pixels: all that was analysed, unless that is the whole frame.

  void release_pixels() {
    frame.buffer.reset();
    frame.picture.planes = {};
  }

  // A copy that holds nothing back, for whoever keeps it long.
  FrameResult without_pixels() const {
    FrameResult copy = *this;
    copy.release_pixels();
    copy.token.reset();
    return copy;
  }
};

}  // namespace saccade::result
