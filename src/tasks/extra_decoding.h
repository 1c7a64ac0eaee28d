#pragma once

#include "tasks/detect/decoding.h"
#include "tasks/pose/decoding.h"

namespace saccade::tasks {

// One value of a candidate's extra. A kernel cannot call through the table of tasks, so each task
// whose extras are of one size has a case here too.
SACCADE_HOST_DEVICE inline float decode_extra(const OutputFormat& format, const RawOutput& output,
                                              int candidate, int index,
                                              const Placement& placement) {
  switch (format.extra.kind) {
    case result::ExtraKind::keypoints:
      return decode_keypoint(format.extra, extra_row(format, output, candidate), index, placement);
    case result::ExtraKind::corners:
      return decode_oriented(format, output, candidate).corner_value(index, placement);
    case result::ExtraKind::mask:
    case result::ExtraKind::none:
      break;
  }
  return 0;
}

}  // namespace saccade::tasks
