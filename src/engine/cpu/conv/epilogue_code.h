#pragma once

#include <numbers>

#include "engine/cpu/kernels.h"

// An array stays in registers only where its loops are unrolled in full.
#define SACCADE_UNROLL _Pragma("GCC unroll 8")

// The part of kernel_code.h that takes sums through activations and residuals to memory.
namespace saccade::engine::cpu {
namespace {

SACCADE_INLINE int least(int first, int second) {
  return first < second ? first : second;
}

// Within 1e-7 of a power of two, from 0 to 1. The highest term is first.
constexpr float power_terms[]{0.0018671323F, 0.0090170255F, 0.055799917F,
                              0.24016445F,   0.69315131F,   1};

// A stage at a time, since one vector's chain of steps would leave most of the core waiting.
template <int Count>
SACCADE_INLINE void exponentiate(const Vector (&values)[Count], float sign,
                                 Vector (&powers)[Count]) {
  Vector exponents[Count];
  Vector parts[Count];
  SACCADE_UNROLL
  for (int index = 0; index < Count; ++index) {
    exponents[index] = limit_exponent(values[index] * (sign * std::numbers::log2e_v<float>));
    parts[index] = fraction(exponents[index]);
    powers[index] = splat(power_terms[0]);
  }
  SACCADE_UNROLL
  for (int term = 1; term < 6; ++term) {
    SACCADE_UNROLL
    for (int index = 0; index < Count; ++index) {
      powers[index] = multiply_add(powers[index], parts[index], splat(power_terms[term]));
    }
  }
  SACCADE_UNROLL
  for (int index = 0; index < Count; ++index) {
    powers[index] = scale_by_whole_power(powers[index], exponents[index]);
  }
}

template <int Count>
SACCADE_INLINE void apply_logistic(Vector (&values)[Count], bool gated) {
  Vector powers[Count];
  exponentiate(values, -1, powers);
  SACCADE_UNROLL
  for (int index = 0; index < Count; ++index) {
    values[index] = (gated ? values[index] : splat(1)) / (powers[index] + 1.0F);
  }
}

template <int Count>
SACCADE_INLINE void activate(Vector (&values)[Count], const Epilogue& epilogue) {
  if (epilogue.activation == Function::silu) {
    apply_logistic(values, true);
  } else if (epilogue.activation == Function::sigmoid) {
    apply_logistic(values, false);
  } else if (epilogue.activation != Function::identity) {
    const bool leaks = epilogue.activation == Function::leaky_relu;
    SACCADE_UNROLL
    for (Vector& x : values) {
      x = x < 0.0F ? (leaks ? x * epilogue.slope : splat(0)) : x;
    }
  }
}

// Pixels that are finished together: rows of `Columns`, with one vector of filters each.
struct Spot {
  std::int64_t first_pixel;
  std::int64_t image_columns;
  int rows;  // These two count those in the image.
  int columns;
  int filter;
  int lanes;
};

template <int Columns, int Count>
SACCADE_INLINE void add_residuals(Vector (&sums)[Count], const Target& target, const Spot& spot) {
  SACCADE_UNROLL
  for (int index = 0; index < Count; ++index) {
    if (index / Columns < spot.rows && index % Columns < spot.columns) {
      const std::int64_t pixel =
          spot.first_pixel + index / Columns * spot.image_columns + index % Columns;
      sums[index] +=
          load_first(target.residual + pixel * target.residual_pitch + spot.filter, spot.lanes);
    }
  }
}

template <int Columns, int Count>
SACCADE_INLINE void finish(Vector (&sums)[Count], const Target& target, const Spot& spot) {
  if (target.epilogue.residual == Residual::before_activation) {
    add_residuals<Columns>(sums, target, spot);
  }
  activate(sums, target.epilogue);
  if (target.epilogue.residual == Residual::after_activation) {
    add_residuals<Columns>(sums, target, spot);
  }
  float* first = target.output + spot.first_pixel * target.output_pitch + spot.filter;
  SACCADE_UNROLL
  for (int index = 0; index < Count; ++index) {
    if (index / Columns < spot.rows && index % Columns < spot.columns) {
      const std::int64_t pixel = index / Columns * spot.image_columns + index % Columns;
      store_first(first + pixel * target.output_pitch, sums[index], spot.lanes);
    }
  }
}

SACCADE_KERNEL void activate_all(Function function, const float* values, float* results,
                                 int count) {
  for (int first = 0; first < count; first += lanes) {
    const int used = least(lanes, count - first);
    Vector x[]{load_first(values + first, used)};
    activate(x, {function});
    store_first(results + first, x[0], used);
  }
}

SACCADE_KERNEL void exponentiate_all(const float* values, float* results, int count) {
  for (int first = 0; first < count; first += lanes) {
    const int used = least(lanes, count - first);
    Vector power[1];
    exponentiate({load_first(values + first, used)}, 1, power);
    store_first(results + first, power[0], used);
  }
}

}  // namespace
}  // namespace saccade::engine::cpu
