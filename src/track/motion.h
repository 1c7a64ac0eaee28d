#pragma once

#include <array>

#include "saccade/detection.h"

namespace saccade::track {

// A box as its centre's x and y, its width and its height.
using Shape = std::array<float, 4>;

Shape shape_of(const Box& box);
float overlap(const Box& first, const Box& second);  // Intersection over union.

// A constant-velocity Kalman filter in continuous time. The four numbers of a shape move
// independently, so it is four filters of two states each. Variances are in units of the box's own
// width or height, which makes it the same for near and far objects and for any picture size.
class Motion {
 public:
  explicit Motion(const Shape& seen);

  void predict(float seconds);
  void correct(const Shape& seen, float doubt);  // A doubt of 2 doubles the error expected.

  // Takes the object to have stayed where it was last seen.
  void rest_at(const Shape& seen);
  void scale(float horizontal, float vertical);

  const Shape& shape() const { return shape_; }

  // Where the centre of the object's next box must lie.
  Box reach() const;

  // The density of the next box at this shape, up to a constant.
  float likelihood(const Shape& seen) const;

 private:
  Shape shape_{};
  Shape velocity_{};
  Shape variance_{};
  Shape covariance_{};
  Shape velocity_variance_{};
  Shape precision_{};  // Of the next box, as predict() left it.
  float peak_ = 0;
};

}  // namespace saccade::track
