#include "track/motion.h"

#include <algorithm>
#include <cmath>

namespace saccade::track {
namespace {

// Standard deviations in box sizes, with seconds as the unit of time.
constexpr Shape box_error{0.05F, 0.05F, 0.1F, 0.1F};
constexpr Shape wander{0.2F, 0.2F, 0.2F, 0.2F};
constexpr Shape acceleration{0.5F, 0.5F, 0.1F, 0.1F};
constexpr Shape first_speed{2, 2, 0.2F, 0.2F};
// However long an object is unseen, it is looked for nearby and at about its size.
constexpr Shape widest_error{1.5F, 1.5F, 0.3F, 0.3F};

constexpr float smallest_side = 0.001F;

float squared(float value) {
  return value * value;
}

Shape units_of(const Shape& shape) {
  return {shape[2], shape[3], shape[2], shape[3]};
}

}  // namespace

Shape shape_of(const Box& box) {
  return {(box.left + box.right) / 2, (box.top + box.bottom) / 2,
          std::max(box.right - box.left, smallest_side),
          std::max(box.bottom - box.top, smallest_side)};
}

float overlap(const Box& first, const Box& second) {
  const float width = std::min(first.right, second.right) - std::max(first.left, second.left);
  const float height = std::min(first.bottom, second.bottom) - std::max(first.top, second.top);
  if (width <= 0 || height <= 0) {
    return 0;
  }
  const auto area = [](const Box& box) { return (box.right - box.left) * (box.bottom - box.top); };
  return width * height / (area(first) + area(second) - width * height);
}

Motion::Motion(const Shape& seen) : shape_(seen) {
  for (int axis = 0; axis < 4; ++axis) {
    variance_[axis] = squared(box_error[axis]);
    velocity_variance_[axis] = squared(first_speed[axis]);
  }
}

void Motion::predict(float seconds) {
  const Shape before = shape_;
  for (int axis = 0; axis < 4; ++axis) {
    const float gained = squared(acceleration[axis]) * seconds;
    shape_[axis] += velocity_[axis] * seconds;
    variance_[axis] += seconds * (2 * covariance_[axis] + squared(wander[axis]) +
                                  seconds * (velocity_variance_[axis] + gained / 3));
    covariance_[axis] += seconds * (velocity_variance_[axis] + gained / 2);
    velocity_variance_[axis] += gained;
    const float spread = variance_[axis] + squared(box_error[axis]);
    const float widest = squared(widest_error[axis]);
    precision_[axis] = 1 / (spread < widest ? spread : widest);
  }
  for (int axis = 2; axis < 4; ++axis) {
    shape_[axis] = std::max({shape_[axis], before[axis] / 2, smallest_side});
  }
  peak_ = std::sqrt(precision_[0] * precision_[1] * precision_[2] * precision_[3]);
}

void Motion::correct(const Shape& seen, float doubt) {
  const Shape target = seen;  // A copy cannot alias, so the loop becomes vector code.
  for (int axis = 0; axis < 4; ++axis) {
    const float noise = squared(box_error[axis] * doubt);
    const float weight = 1 / (variance_[axis] + noise);
    const float residual = target[axis] - shape_[axis];
    shape_[axis] += variance_[axis] * weight * residual;
    velocity_[axis] += covariance_[axis] * weight * residual;
    velocity_variance_[axis] -= squared(covariance_[axis]) * weight;
    covariance_[axis] *= noise * weight;
    variance_[axis] *= noise * weight;
  }
}

void Motion::rest_at(const Shape& seen) {
  *this = Motion(seen);
}

void Motion::scale(float horizontal, float vertical) {
  for (int axis = 0; axis < 4; ++axis) {
    const float factor = axis % 2 == 0 ? horizontal : vertical;
    shape_[axis] *= factor;
    velocity_[axis] *= factor;
  }
}

Box Motion::reach() const {
  const float x = shape_[2] * (1 + 3 / std::sqrt(precision_[0]));
  const float y = shape_[3] * (1 + 3 / std::sqrt(precision_[1]));
  return {shape_[0] - x, shape_[1] - y, shape_[0] + x, shape_[1] + y};
}

// Student's t with three degrees of freedom. Under a normal distribution, one edge hidden behind
// something, or one sudden turn, would rule out the right box.
float Motion::likelihood(const Shape& seen) const {
  const Shape own = units_of(shape_);
  const Shape other = units_of(seen);
  Shape terms;
  for (int axis = 0; axis < 4; ++axis) {
    const float residual = 2 * (seen[axis] - shape_[axis]) / (own[axis] + other[axis]);
    terms[axis] = 1 + squared(residual) * precision_[axis] * (1.0F / 3);
  }
  return peak_ / squared(terms[0] * terms[1] * terms[2] * terms[3]);
}

}  // namespace saccade::track
