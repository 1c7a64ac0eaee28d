#pragma once

#include <array>

#include "track/motion.h"

namespace saccade::track {

// How far a box has moved as a whole: along each axis, as far as both of its edges have.
std::array<float, 2> rigid_shift(const Box& from, const Box& to);

// What a track's boxes say of the whole object: where it would be if none of it were hidden, and
// whether it has stopped. Hiding moves the edges on one side, and leaves the others where they were
// heading. Movement takes both sides along, and distance changes both width and height.
class Body {
 public:
  Body(const Box& seen, double pts);

  void follow(const Box& seen, double pts);
  void scale(float horizontal, float vertical);

  // As of the last box, which it equals unless that was smaller or larger than the object has been.
  const Box& whole() const { return whole_; }
  Box whole_at(double pts) const;

  bool is_stationary() const { return stationary_; }
  double rest_time() const { return pts_ - rest_began_; }  // Seconds for which it has not moved.

 private:
  void learn_size(const Box& seen, float seconds);
  void place(const Box& seen, float seconds);
  void judge_rest();

  Box whole_;
  Shape shape_;  // The same, smoothed.
  std::array<float, 2> speed_{};
  Box rest_;  // Where it came to rest.
  double born_;
  double pts_;
  double rest_began_;
  float larger_for_ = 0;  // Seconds for which its boxes have been too large for it.
  bool stationary_ = false;
};

}  // namespace saccade::track
