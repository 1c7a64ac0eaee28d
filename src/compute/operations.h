#pragma once

#include <array>
#include <cmath>

#include "compute/element.h"

// The vocabulary that graphs, plans and kernels share. Kernels include it.
#ifdef __CUDACC__
#define SACCADE_HOST_DEVICE __host__ __device__
#else
#define SACCADE_HOST_DEVICE
#endif

namespace saccade {

// A sliding window. Each pair is rows, then columns.
struct Window {
  std::array<int, 2> size{1, 1};
  std::array<int, 2> stride{1, 1};
  std::array<int, 2> dilation{1, 1};
  std::array<int, 2> pad_before{0, 0};
  std::array<int, 2> pad_after{0, 0};

  friend bool operator==(const Window&, const Window&) = default;
};

// Of a value x and an operand y, which many ignore.
enum class Function {
  add,
  subtract,
  subtract_from,
  multiply,
  divide,
  divide_into,
  power,
  minimum,
  maximum,
  leaky_relu,  // y is the slope.
  identity,
  relu,
  sigmoid,
  silu,
  hard_swish,
  exp,
  sqrt,
  tanh,
  // The rest are `apply_rare`'s.
  gelu,
  erf,
  log,
  softplus,
  elu,           // y is the depth.
  clipped_relu,  // y is the ceiling.
  sin,
  cos,
  abs,
  sign,
  floor,
  ceil,
  round,  // Halves go to the even side.
  truncate,
  remainder,  // With the sign of x.
  modulo,     // With the sign of y.
  // These give 1 or 0, and come last.
  equal,
  not_equal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
};

// Chains of these alone get a kernel without the code of the others.
constexpr int common_function_count = static_cast<int>(Function::tanh) + 1;

constexpr bool is_rare(Function function) {
  return function > Function::tanh;
}

constexpr bool is_comparison(Function function) {
  return function >= Function::equal;
}

template <typename Number>
SACCADE_HOST_DEVICE bool compare(Function function, Number x, Number y) {
  switch (function) {
    case Function::equal:
      return x == y;
    case Function::less:
      return x < y;
    case Function::less_or_equal:
      return x <= y;
    case Function::greater:
      return x > y;
    case Function::greater_or_equal:
      return x >= y;
    default:
      return x != y;
  }
}

SACCADE_HOST_DEVICE inline float apply_rare(Function function, float x, float y) {
  switch (function) {
    case Function::gelu:
      return 0.5F * x * (1.0F + erff(x * 0.70710678F));
    case Function::erf:
      return erff(x);
    case Function::log:
      return logf(x);
    case Function::softplus:
      return fmaxf(x, 0.0F) + log1pf(expf(-fabsf(x)));
    case Function::elu:
      return x < 0 ? y * expm1f(x) : x;
    case Function::clipped_relu:
      return fminf(fmaxf(x, 0.0F), y);
    case Function::sin:
      return sinf(x);
    case Function::cos:
      return cosf(x);
    case Function::abs:
      return fabsf(x);
    case Function::sign:
      return x > 0 ? 1.0F : x < 0 ? -1.0F : x;
    case Function::floor:
      return floorf(x);
    case Function::ceil:
      return ceilf(x);
    case Function::round:
      return rintf(x);
    case Function::truncate:
      return truncf(x);
    case Function::remainder:
    case Function::modulo: {
      const float rest = fmodf(x, y);
      return function == Function::modulo && rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
    }
    default:
      return compare(function, x, y) ? 1.0F : 0.0F;
  }
}

SACCADE_HOST_DEVICE inline float apply(Function function, float x, float y) {
  switch (function) {
    case Function::add:
      return x + y;
    case Function::subtract:
      return x - y;
    case Function::subtract_from:
      return y - x;
    case Function::multiply:
      return x * y;
    case Function::divide:
      return x / y;
    case Function::divide_into:
      return y / x;
    case Function::power:
      return y == 2.0F ? x * x : powf(x, y);
    case Function::minimum:
      return fminf(x, y);
    case Function::maximum:
      return fmaxf(x, y);
    case Function::leaky_relu:
      return x < 0 ? x * y : x;
    case Function::identity:
      break;
    case Function::relu:
      return fmaxf(x, 0.0F);
    case Function::sigmoid:
      return 1.0F / (1.0F + expf(-x));
    case Function::silu:
      return x / (1.0F + expf(-x));
    case Function::hard_swish:
      return x * fminf(fmaxf(x / 6.0F + 0.5F, 0.0F), 1.0F);
    case Function::exp:
      return expf(x);
    case Function::sqrt:
      return sqrtf(x);
    case Function::tanh:
      return tanhf(x);
    default:
      return apply_rare(function, x, y);
  }
  return x;
}

// One link in a chain of elementwise functions.
struct Link {
  Function function = Function::identity;
  int input = -1;  // Which of the chain's inputs is the operand, or -1 for `scalar`.
  float scalar = 0;

  friend bool operator==(const Link&, const Link&) = default;
};

constexpr int max_chain_links = 8;
constexpr int max_chain_inputs = 3;
constexpr int max_chain_rank = 9;

// The widest layers that are fused as depthwise and pointwise.
constexpr int max_separable_channels = 32;
constexpr int max_separable_filters = 64;

// The most channels between the two layers of a fused squeeze-and-excitation.
constexpr int max_squeezed_channels = 1024;

enum class Residual { none, before_activation, after_activation };

// What follows a convolution's bias.
struct Epilogue {
  // Or relu, leaky_relu, sigmoid or silu. Graphs adapted to a GPU also have gelu, hard_swish and
  // clipped_relu.
  Function activation = Function::identity;
  float slope = 0;  // The activation's y.
  Residual residual = Residual::none;

  friend bool operator==(const Epilogue&, const Epilogue&) = default;
};

SACCADE_HOST_DEVICE inline float apply(const Epilogue& epilogue, float x, float residual) {
  if (epilogue.residual == Residual::before_activation) {
    x += residual;
  }
  // Naming the cases keeps the code of all the other functions out of a kernel's unrolled loops.
  if (epilogue.activation == Function::silu) {
    x = apply(Function::silu, x, 0);
  } else if (epilogue.activation == Function::sigmoid) {
    x = apply(Function::sigmoid, x, 0);
  } else if (epilogue.activation == Function::gelu) {
    x = apply_rare(Function::gelu, x, 0);
  } else if (epilogue.activation == Function::hard_swish) {
    x = apply(Function::hard_swish, x, 0);
  } else if (epilogue.activation == Function::clipped_relu) {
    x = apply_rare(Function::clipped_relu, x, epilogue.slope);
  } else if (epilogue.activation != Function::identity) {
    x = apply(Function::leaky_relu, x, epilogue.slope);
  }
  return epilogue.residual == Residual::after_activation ? x + residual : x;
}

}  // namespace saccade
