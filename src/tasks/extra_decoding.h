#pragma once

#include "compute/placement.h"
#include "tasks/extra_format.h"
#include "tasks/pose/decoding.h"
#include "tasks/rows.h"

namespace saccade::tasks {

// One value of an object's extra, from its row. A kernel cannot call through the table of tasks, so
// each task that has extras has a case here too.
SACCADE_HOST_DEVICE inline float decode_extra(const ExtraFormat& format, const RowValues& row,
                                              int index, const Placement& placement) {
  switch (format.kind) {
    case result::ExtraKind::keypoints:
      return decode_keypoint(format, row, index, placement);
    case result::ExtraKind::none:
      break;
  }
  return 0;
}

}  // namespace saccade::tasks
