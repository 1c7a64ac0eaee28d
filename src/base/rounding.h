#pragma once

#include <algorithm>
#include <cmath>

namespace saccade {

// For a figure in JSON, which has no infinity and no NaN: it is held within 10^12, and NaN is 0.
inline double rounded(double value, int decimals) {
  constexpr double limit = 1e12;
  const double scale = std::pow(10, decimals);
  const double bounded = std::isnan(value) ? 0 : std::clamp(value, -limit, limit);
  return static_cast<double>(std::llround(bounded * scale)) / scale;
}

}  // namespace saccade
