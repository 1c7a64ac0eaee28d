#pragma once

#include <cfloat>

#include "kernels/vectors.cuh"

// What the attention kernels share. In the tensor cores' fragments, a thread holds two adjacent
// columns out of each eight, in the rows lane / 4 and lane / 4 + 8.
namespace saccade::kernels {

constexpr float log2_e = 1.442695041F;

__device__ inline unsigned pack(float low, float high) {
  const __half2 pair = __floats2half2_rn(low, high);
  unsigned bits = 0;
  memcpy(&bits, static_cast<const void*>(&pair), sizeof bits);
  return bits;
}

__device__ inline float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Sixteen keys' shares, as the left operand of a product.
template <int Parts>
__device__ void pack_shares(const float (&shares)[Parts][4], int depth, unsigned (&left)[4]) {
#pragma unroll
  for (int item = 0; item < 4; ++item) {
    const auto& part = shares[2 * depth + item / 2];
    left[item] = pack(part[item % 2 * 2], part[item % 2 * 2 + 1]);
  }
}

// Leaves a share only to the first `count` keys.
template <int Parts>
__device__ void mask_keys(float (&scores)[Parts][4], int count) {
  const int left = count - static_cast<int>(threadIdx.x % 4 * 2);
#pragma unroll
  for (int item = 0; item < 4 * Parts; ++item) {
    float& one = scores[item / 4][item % 4];
    one = item / 4 * 8 + item % 2 < left ? one : -INFINITY;
  }
}

// A warp's 16 queries on their way through the keys.
template <int ValueWidth>
struct OnlineSoftmax {
  // Turns scores into shares. Those may reach 256, which FP16 holds as exactly as 1, so the sums
  // seldom need rescaling.
  template <int Parts>
  __device__ void share(float (&scores)[Parts][4], float scale) {
    constexpr float slack = 8;
    float best[]{-FLT_MAX, -FLT_MAX};
#pragma unroll
    for (int item = 0; item < 4 * Parts; ++item) {
      best[item / 2 % 2] = fmaxf(best[item / 2 % 2], scores[item / 4][item % 4]);
    }
    if (__any_sync(~0U, best[0] * scale > level[0] + slack || best[1] * scale > level[1] + slack)) {
      raise(0, best[0] * scale);
      raise(1, best[1] * scale);
    }
#pragma unroll
    for (int item = 0; item < 4 * Parts; ++item) {
      float& one = scores[item / 4][item % 4];
      one = fast_exp2(one * scale - level[item / 2 % 2]);
      total[item / 2 % 2] += one;
    }
  }

  __device__ void raise(int row, float best) {
    best = fmaxf(best, __shfl_xor_sync(~0U, best, 1));
    best = fmaxf(fmaxf(best, __shfl_xor_sync(~0U, best, 2)), level[row]);
    const float shrink = fast_exp2(level[row] - best);
    level[row] = best;
    total[row] *= shrink;
#pragma unroll
    for (auto& part : sums) {
      part[2 * row] *= shrink;
      part[2 * row + 1] *= shrink;
    }
  }

  // `first_row` is the thread's own, among the `count` at `output`.
  __device__ void store(__half* output, int stride, int first_row, int count) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = first_row + 8 * half;
      store_row(half, row < count ? output + row * stride : nullptr);
    }
  }

  // Neighbours swap pairs, so that each store fills whole sectors.
  __device__ void store_row(int row, __half* output) {
    total[row] += __shfl_xor_sync(~0U, total[row], 1);
    total[row] += __shfl_xor_sync(~0U, total[row], 2);
    const float factor = __fdividef(1, total[row]);
    const bool odd = threadIdx.x % 2 != 0;
#pragma unroll
    for (int part = 0; part < ValueWidth / 8; part += 2) {
      const unsigned near = pack(sums[part][2 * row] * factor, sums[part][2 * row + 1] * factor);
      const unsigned far =
          pack(sums[part + 1][2 * row] * factor, sums[part + 1][2 * row + 1] * factor);
      const unsigned given = __shfl_xor_sync(~0U, odd ? near : far, 1);
      if (output != nullptr) {
        *reinterpret_cast<uint2*>(output + 8 * (part + (odd ? 1 : 0)) + threadIdx.x % 4 / 2 * 4) =
            odd ? uint2{given, far} : uint2{near, given};
      }
    }
  }

  float sums[ValueWidth / 8][4] = {};
  float level[2]{-FLT_MAX, -FLT_MAX};  // What each row's shares are of, in powers of two.
  float total[2]{};
};

}  // namespace saccade::kernels
