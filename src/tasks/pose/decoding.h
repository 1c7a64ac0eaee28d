#pragma once

#include "compute/placement.h"
#include "tasks/extra_format.h"
#include "tasks/rows.h"

namespace saccade::tasks {

// An object's keypoints are an x, a y and a score each. A network's rows may lack the scores.
constexpr int keypoint_values = 3;

SACCADE_HOST_DEVICE inline float decode_keypoint(const ExtraFormat& format, const RowValues& row,
                                                 int index, const Placement& placement) {
  const int columns = keypoint_values * format.columns / format.values;
  const RowValues point = row.from(index / keypoint_values * columns);
  switch (index % keypoint_values) {
    case 0:
      return x_axis(placement).to_display(point[0]);
    case 1:
      return y_axis(placement).to_display(point[1]);
    default:
      return columns == keypoint_values ? point[2] : 1.0F;
  }
}

}  // namespace saccade::tasks
