#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace saccade {

// The value of an IEEE 754 half-precision number.
inline float from_half(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 0x1F;
  const int fraction = bits & 0x3FF;
  float magnitude = fraction == 0 ? INFINITY : NAN;
  if (exponent == 0) {
    magnitude = static_cast<float>(fraction) * 0x1p-24F;
  } else if (exponent < 0x1F) {
    magnitude = std::bit_cast<float>(((exponent + 112) << 23) | (fraction << 13));
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace saccade
