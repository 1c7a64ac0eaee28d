#include "track/body.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace saccade::track {
namespace {

// Shares of the object's size along one axis.
constexpr float jitter = 0.04F;
constexpr float least_hidden = 0.1F;

// How far an object may be from where it came to rest, in its own sizes. Once it is stationary, it
// takes twice as much to move it.
constexpr float rest_shift = 0.1F;
constexpr float rest_edge_shift = 0.15F;

// In seconds.
constexpr double time_to_stop = 2 - 1e-6;
constexpr float smoothing = 0.2F;
constexpr float size_memory = 1;
constexpr float stationary_size_memory = 5;
// A detector may give a parked car and a passing one a single box for this long.
constexpr float longest_merge = 2;

// The weight of the newest value in an average over about that many seconds.
float gain(float seconds, float memory) {
  return seconds > 0 ? seconds / (seconds + memory) : 0;
}

float farthest_edge_shift(const Box& from, const Box& to) {
  return std::max({std::abs(to.left - from.left), std::abs(to.top - from.top),
                   std::abs(to.right - from.right), std::abs(to.bottom - from.bottom)});
}

bool shares_a_corner(const Box& box, const Box& whole) {
  return std::ranges::all_of(std::array{0, 1}, [&](int axis) {
    const auto [start, end] = span_of(whole, axis);
    const auto [own_start, own_end] = span_of(box, axis);
    return std::min(std::abs(own_start - start), std::abs(own_end - end)) < jitter * (end - start);
  });
}

}  // namespace

std::array<float, 2> rigid_shift(const Box& from, const Box& to) {
  const auto shared = [](float first, float second) {
    return std::clamp(0.0F, std::min(first, second), std::max(first, second));
  };
  return {shared(to.left - from.left, to.right - from.right),
          shared(to.top - from.top, to.bottom - from.bottom)};
}

Body::Body(const Box& seen, double pts)
    : whole_(seen), shape_(shape_of(seen)), rest_(seen), born_(pts), pts_(pts), rest_began_(pts) {}

void Body::follow(const Box& seen, double pts) {
  const auto seconds = static_cast<float>(std::max(pts - pts_, 0.0));
  learn_size(seen, seconds);
  place(seen, seconds);
  pts_ = pts;
  judge_rest();
}

void Body::learn_size(const Box& seen, float seconds) {
  const Shape shape = shape_of(seen);
  if (!stationary_ || !shares_a_corner(seen, box_of(shape_))) {
    // The axis that has changed less is the one that is not hidden.
    const float wider = shape[2] / shape_[2] - 1;
    const float taller = shape[3] / shape_[3] - 1;
    const float growth = std::abs(wider) < std::abs(taller) ? wider : taller;
    const float factor = 1 + growth * gain(seconds, smoothing / 2);
    shape_[2] *= factor;
    shape_[3] *= factor;
  }
  const bool larger = std::max(shape[2] / shape_[2], shape[3] / shape_[3]) > 1 + least_hidden;
  larger_for_ = larger ? larger_for_ + seconds : 0;
  const bool holds = stationary_ && larger_for_ < longest_merge;
  if (holds && larger) {
    return;
  }
  const float memory = holds ? stationary_size_memory : size_memory;
  for (int axis = 0; axis < 2; ++axis) {
    float& size = shape_[axis + 2];
    const float change = shape[axis + 2] - size;
    if (change > 0) {
      // Much of a new object may still be coming into view.
      size += change * gain(seconds, std::min(memory, static_cast<float>(pts_ - born_) / 4));
    } else if (change > -least_hidden * size) {
      size += change * gain(seconds, memory);
    } else {
      // What stays smaller while it travels has turned or bent down, and is not hidden.
      constexpr float sizes_to_travel = 2;
      const float pace = std::max(std::abs(speed_[axis]) / size - rest_shift, 0.0F);
      size += change * gain(pace * seconds, sizes_to_travel);
    }
  }
}

// The object lines up with one edge of its box or the other: whichever is nearer to where it was
// heading. One that is stationary stays put for as long as the box allows it.
void Body::place(const Box& seen, float seconds) {
  const Shape shape = shape_of(seen);
  const float weight = gain(seconds, std::min(smoothing, static_cast<float>(pts_ - born_) / 2));
  std::array<float, 4> edges{};
  for (int axis = 0; axis < 2; ++axis) {
    const float size = shape_[axis + 2];
    const float slack = std::abs(size - shape[axis + 2]) / 2;
    const float expected = shape_[axis] + speed_[axis] * seconds;
    const float offset = stationary_ ? std::clamp(expected - shape[axis], -slack, slack)
                                     : std::copysign(slack, expected - shape[axis]);
    const float centre = shape[axis] + offset;
    shape_[axis] = expected + (centre - expected) * weight;
    if (!stationary_ && seconds > 0) {
      speed_[axis] += (centre - expected) * weight * weight / (2 - weight) / seconds;
    }
    std::tie(edges[axis], edges[axis + 2]) = 2 * slack < jitter * size
                                                 ? span_of(seen, axis)
                                                 : std::pair(centre - size / 2, centre + size / 2);
  }
  whole_ = {edges[0], edges[1], edges[2], edges[3]};
}

void Body::judge_rest() {
  const Box box = box_of(shape_);
  const float unit = std::sqrt(shape_[2] * shape_[3]) * (stationary_ ? 2.0F : 1.0F);
  const auto [across, down] = rigid_shift(rest_, box);
  if (std::max(std::abs(across), std::abs(down)) > rest_shift * unit ||
      farthest_edge_shift(rest_, box) > rest_edge_shift * unit) {
    rest_ = box;
    rest_began_ = pts_;
    stationary_ = false;
  } else if (!stationary_ && rest_time() >= time_to_stop) {
    rest_ = box;
    speed_ = {};
    stationary_ = true;
  }
}

Box Body::whole_at(double pts) const {
  const auto seconds = static_cast<float>(pts - pts_);
  Shape shape = shape_of(whole_);
  shape[0] += speed_[0] * seconds;
  shape[1] += speed_[1] * seconds;
  return box_of(shape);
}

void Body::scale(float horizontal, float vertical) {
  whole_ = scaled(whole_, horizontal, vertical);
  rest_ = scaled(rest_, horizontal, vertical);
  shape_ = shape_of(scaled(box_of(shape_), horizontal, vertical));
  speed_ = {speed_[0] * horizontal, speed_[1] * vertical};
}

}  // namespace saccade::track
