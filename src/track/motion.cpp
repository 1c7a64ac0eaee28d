#include "track/motion.h"

#include <algorithm>
#include <cmath>

namespace saccade::track {
namespace {

// Standard deviations in box sizes, with seconds as the unit of time.
constexpr Shape box_error{0.05F, 0.05F, 0.1F, 0.05F};
constexpr Shape wander{0.2F, 0.2F, 0.1F, 0.1F};
constexpr Shape acceleration{0.5F, 0.25F, 0.05F, 0.05F};
constexpr Shape first_speed{2, 1, 0.1F, 0.1F};
// However long an object is unseen, it is looked for nearby and at about its size.
constexpr Shape widest_error{1.5F, 1.5F, 0.3F, 0.3F};

// How far beyond three standard deviations it is still looked for.
constexpr float longest_leap = 1.5F;

float squared(float value) {
  return value * value;
}

}  // namespace

Motion::Motion(const Shape& seen) : shape_(seen) {
  for (int axis = 0; axis < 4; ++axis) {
    variance_[axis] = squared(box_error[axis]);
    velocity_variance_[axis] = squared(first_speed[axis]);
  }
}

void Motion::predict(float seconds) {
  const Shape before = shape_;
  least_units_ = {};
  for (int axis = 0; axis < 4; ++axis) {
    const float gained = squared(acceleration[axis]) * seconds;
    shape_[axis] += velocity_[axis] * seconds;
    variance_[axis] += seconds * (2 * covariance_[axis] + squared(wander[axis]) +
                                  seconds * (velocity_variance_[axis] + gained / 3));
    covariance_[axis] += seconds * (velocity_variance_[axis] + gained / 2);
    velocity_variance_[axis] += gained;
  }
  for (int axis = 2; axis < 4; ++axis) {
    shape_[axis] = std::max({shape_[axis], before[axis] / 2, smallest_side});
  }
}

Nudge Motion::correct(const Shape& seen, float doubt) {
  const Nudge before{shape_[0], shape_[1], velocity_[0], velocity_[1]};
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
  return {shape_[0] - before[0], shape_[1] - before[1], velocity_[0] - before[2],
          velocity_[1] - before[3]};
}

void Motion::nudge(const Nudge& change) {
  shape_[0] += change[0];
  shape_[1] += change[1];
  velocity_[0] += change[2];
  velocity_[1] += change[3];
}

void Motion::doubt_size(int axis) {
  const float doubt = squared(widest_error[axis + 2]);
  variance_[axis + 2] = std::max(variance_[axis + 2], doubt);
  variance_[axis] = std::max(variance_[axis], doubt / 4);
  // A sliver moves and grows as the whole object does, whose size only the other axis hints at.
  least_units_[axis] = shape_[3 - axis] / 2;
}

void Motion::scale(float horizontal, float vertical) {
  for (int axis = 0; axis < 4; ++axis) {
    const float factor = axis % 2 == 0 ? horizontal : vertical;
    shape_[axis] *= factor;
    velocity_[axis] *= factor;
  }
}

Forecast Motion::forecast(float odds) const {
  const float width = std::max(shape_[2], least_units_[0]);
  const float height = std::max(shape_[3], least_units_[1]);
  Forecast forecast{.shape = shape_, .units = {width, height, width, height}};
  Shape spread;
  for (int axis = 0; axis < 4; ++axis) {
    const float full = variance_[axis] + squared(box_error[axis]);
    const float widest = squared(widest_error[axis]);
    spread[axis] = full < widest ? full : widest;
    forecast.weight[axis] = 4 / (3 * spread[axis]);
  }
  forecast.peak = odds / std::sqrt(spread[0] * spread[1] * spread[2] * spread[3]);
  // At this many standard deviations, an error along one axis uses up the whole peak.
  const float deviations = std::sqrt(3 * std::max(std::sqrt(forecast.peak) - 1, 0.0F));
  for (int axis = 0; axis < 2; ++axis) {
    const float deviation = std::sqrt(spread[axis]);
    forecast.reach[axis] =
        forecast.units[axis] * std::min(deviations * deviation, longest_leap + 3 * deviation);
  }
  return forecast;
}

}  // namespace saccade::track
