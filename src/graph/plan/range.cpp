#include "graph/plan/range.h"

#include <array>

namespace saccade::graph {

// Functions that can grow large do so at the ends of a range, or at zero.
Range range_after(Function function, const Range& x, const Range& y) {
  const auto probes = [](const Range& range) {
    return std::array{range.least, range.most, std::min(std::max(0.0F, range.least), range.most)};
  };
  if (function == Function::sin || function == Function::cos) {
    return {-1, 1};
  }
  Range range;
  for (const float left : probes(x)) {
    for (const float right : probes(y)) {
      range.include(apply(function, left, right));
    }
  }
  return range;
}

}  // namespace saccade::graph
