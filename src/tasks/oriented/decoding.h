#pragma once

#include <cmath>

#include "compute/placement.h"

// Oriented boxes, for the CPU and for kernels alike.
namespace saccade::tasks {

constexpr int corner_values = 8;

// A centre, and the vectors from it to the middles of two neighbouring sides.
struct OrientedBox {
  // The angle is in radians, and turns the x axis towards the y axis.
  SACCADE_HOST_DEVICE OrientedBox(const Box& upright, float angle)
      : x((upright.left + upright.right) / 2),
        y((upright.top + upright.bottom) / 2),
        along_x((upright.right - upright.left) / 2 * cosf(angle)),
        along_y((upright.right - upright.left) / 2 * sinf(angle)),
        across_x((upright.top - upright.bottom) / 2 * sinf(angle)),
        across_y((upright.bottom - upright.top) / 2 * cosf(angle)) {}

  SACCADE_HOST_DEVICE Box hull() const {
    const float half_width = fabsf(along_x) + fabsf(across_x);
    const float half_height = fabsf(along_y) + fabsf(across_y);
    return {x - half_width, y - half_height, x + half_width, y + half_height};
  }

  // An x and a y for each corner in turn, in pixels of the frame. They may lie outside it.
  SACCADE_HOST_DEVICE float corner_value(int index, const Placement& placement) const {
    const int corner = index / 2;
    const float along = corner < 2 ? 1.0F : -1.0F;
    const float across = corner == 0 || corner == 3 ? 1.0F : -1.0F;
    return index % 2 == 0 ? x_axis(placement).to_frame(x + along * along_x + across * across_x)
                          : y_axis(placement).to_frame(y + along * along_y + across * across_y);
  }

  float x;
  float y;
  float along_x;
  float along_y;
  float across_x;
  float across_y;
};

// ProbIoU: one less the Hellinger distance between the Gaussians that have the boxes' moments.
SACCADE_HOST_DEVICE inline float probabilistic_iou(const OrientedBox& one,
                                                   const OrientedBox& other) {
  constexpr float tiny = 1e-7F;
  struct Covariance {
    SACCADE_HOST_DEVICE explicit Covariance(const OrientedBox& box)
        : xx((box.along_x * box.along_x + box.across_x * box.across_x) / 3),
          yy((box.along_y * box.along_y + box.across_y * box.across_y) / 3),
          xy((box.along_x * box.along_y + box.across_x * box.across_y) / 3),
          spread(fabsf(box.along_x * box.across_y - box.along_y * box.across_x) / 3) {}

    float xx;
    float yy;
    float xy;
    float spread;  // The root of its determinant.
  };
  const Covariance first(one);
  const Covariance second(other);
  const float xx = first.xx + second.xx;
  const float yy = first.yy + second.yy;
  const float xy = first.xy + second.xy;
  const float determinant = fmaxf(xx * yy - xy * xy, 0.0F) + tiny;
  const float dx = one.x - other.x;
  const float dy = one.y - other.y;
  const float apart = (xx * dy * dy + yy * dx * dx - 2 * xy * dx * dy) / (4 * determinant);
  const float unlike = logf(determinant / (4 * first.spread * second.spread + tiny)) / 2;
  return 1 - sqrtf(1 - expf(-fmaxf(apart + unlike, 0.0F)));
}

}  // namespace saccade::tasks
