#pragma once

#include <array>
#include <cmath>

#include "track/boxes.h"

namespace saccade::track {

// A change to a centre's x and y, and to their speeds.
using Nudge = std::array<float, 4>;

// Where an object's next box is expected.
struct Forecast {
  Shape shape{};
  Shape units{};  // The lengths in which errors are measured.
  Shape weight{};
  std::array<float, 2> reach{};  // How far its centre may be from the one expected.
  float peak = 0;

  // The odds that a box is this object's rather than a new one's, by Student's t with three degrees
  // of freedom. Under a normal distribution, one hidden edge or one sudden turn would rule out the
  // right box. It has no branches, since they would be mispredicted in a crowd.
  float odds_of(const Shape& seen) const {
    const Shape other{seen[2], seen[3], seen[2], seen[3]};
    Shape terms;
    for (int axis = 0; axis < 4; ++axis) {
      const float residual = (seen[axis] - shape[axis]) / (units[axis] + other[axis]);
      terms[axis] = 1 + residual * residual * weight[axis];
    }
    const float product = terms[0] * terms[1] * terms[2] * terms[3];
    const int near = static_cast<int>(std::abs(seen[0] - shape[0]) <= reach[0]) &
                     static_cast<int>(std::abs(seen[1] - shape[1]) <= reach[1]);
    return static_cast<float>(near) * peak / (product * product);
  }

  Box area() const {
    return {shape[0] - reach[0], shape[1] - reach[1], shape[0] + reach[0], shape[1] + reach[1]};
  }
};

// A constant-velocity Kalman filter in continuous time. The four numbers of a shape move
// independently, so it is four filters of two states each. Variances are in units of the box's own
// width or height, which makes it the same for near and far objects and for any picture size.
class Motion {
 public:
  explicit Motion(const Shape& seen);

  void predict(float seconds);
  Nudge correct(const Shape& seen, float doubt);  // A doubt of 2 doubles the error expected.
  void nudge(const Nudge& change);
  void jump_to(const Shape& seen) { shape_ = seen; }  // It keeps its speed.

  // For a box that the picture's edge cuts along axis 0 or 1, whose next size is anyone's guess. It
  // holds until the next predict().
  void doubt_size(int axis);

  void scale(float horizontal, float vertical);

  const Shape& shape() const { return shape_; }

  Forecast forecast(float odds) const;

 private:
  Shape shape_{};
  Shape velocity_{};
  Shape variance_{};
  Shape covariance_{};
  Shape velocity_variance_{};
  std::array<float, 2> least_units_{};
};

}  // namespace saccade::track
