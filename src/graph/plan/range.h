#pragma once

#include <algorithm>
#include <cmath>

#include "compute/operations.h"

namespace saccade::graph {

// The numbers that a value may hold. It starts empty.
struct Range {
  float least = INFINITY;
  float most = -INFINITY;

  // Ignores a NaN.
  void include(float number) {
    least = number < least ? number : least;
    most = number > most ? number : most;
  }

  void include(const Range& other) {
    least = std::min(least, other.least);
    most = std::max(most, other.most);
  }

  bool lies_within(float low, float high) const { return least >= low && most <= high; }
};

// What the function gives for a value and an operand in these ranges.
Range range_after(Function function, const Range& x, const Range& y);

}  // namespace saccade::graph
