#pragma once

#include "compute/operations.h"
#include "kernels/conv/warp.cuh"

namespace saccade::kernels {

// An epilogue's activation in a few instructions, with an error near FP16's rounding. Kernels
// choose the kind once for all of a thread's results. A sigmoid has none.
class FastActivation {
 public:
  enum class Kind { leaky, silu, gelu, ramp };

  explicit FastActivation(const Epilogue& epilogue)
      : slope_(epilogue.activation == Function::identity ? 1 : epilogue.slope) {
    if (epilogue.activation == Function::silu || epilogue.activation == Function::gelu) {
      kind_ = epilogue.activation == Function::silu ? Kind::silu : Kind::gelu;
    } else if (epilogue.activation == Function::hard_swish) {
      kind_ = Kind::ramp;
      height_ = {1, 0};
      ramp_ = {1.0F / 6, 0.5F};
    } else if (epilogue.activation == Function::clipped_relu) {
      kind_ = Kind::ramp;
      height_ = {0, epilogue.slope};
      ramp_ = {1 / epilogue.slope, 0};
    }
  }

  __host__ __device__ Kind kind() const { return kind_; }

  template <Kind Chosen>
  __device__ float of(float x) const {
    if constexpr (Chosen == Kind::leaky) {
      return x < 0 ? x * slope_ : x;
    } else if constexpr (Chosen == Kind::ramp) {
      return (x * height_.x + height_.y) * __saturatef(x * ramp_.x + ramp_.y);
    } else {
      const float half = 0.5F * x;
      return half + half * fast_tanh(Chosen == Kind::silu ? half : as_tanh_of_erf(x));
    }
  }

 private:
  // What tanh takes to give erf(x / sqrt(2)), fitted so that GELU is within 3e-5.
  __device__ static float as_tanh_of_erf(float x) {
    const float square = fminf(x * x, 36);
    return x * (0.7974974F + square * (0.03701519F - square * 0.0003530645F));
  }

  Kind kind_ = Kind::leaky;
  float slope_;  // Below zero.
  // Factors and terms of x: a ramp is its height times a line that is held from 0 to 1.
  float2 height_{};
  float2 ramp_{};
};

}  // namespace saccade::kernels
