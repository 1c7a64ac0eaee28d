#pragma once

#include <cuda_fp16.h>

#include <bit>
#include <cstdint>

#include "compute/operations.h"
#include "kernels/dependent_launch.cuh"
#include "kernels/numbers.h"

// Pieces that the network's kernels share.
namespace saccade::kernels {

constexpr int block_threads = 256;

// FP16 numbers in one 16-byte access.
constexpr int vector_width = 8;

inline unsigned blocks_for(std::int64_t items, int per_block = block_threads) {
  return static_cast<unsigned>((items + per_block - 1) / per_block);
}

__device__ inline unsigned thread_index() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}

// Comes first in a kernel that launch_dependent starts. No thread may return before it, or
// the kernel could end before the one ahead of it, which those behind it rely on too.
__device__ inline void follow_previous_kernel() {
  wait_for_inputs();
  release_dependents();
}

// Divides numbers below 2^31 with a multiplication.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int value)
      : value_(value),
        shift_(std::bit_width(value_ - 1)),
        multiplier_(static_cast<unsigned>((((1ULL << shift_) - value_) << 32) / value_ + 1)) {}

  // Divides the number in place, and returns the remainder.
  __device__ int peel(unsigned& number) const {
    const unsigned quotient = (__umulhi(number, multiplier_) + number) >> shift_;
    const unsigned remainder = number - quotient * value_;
    number = quotient;
    return static_cast<int>(remainder);
  }

 private:
  unsigned value_ = 1;
  unsigned shift_ = 0;
  unsigned multiplier_ = 1;
};

struct alignas(16) HalfVector {
  __half2 pairs[vector_width / 2];
};

inline bool is_aligned(const void* data) {
  return reinterpret_cast<std::uintptr_t>(data) % sizeof(HalfVector) == 0;
}

__device__ inline HalfVector load_vector(const __half* from) {
  const uint4 bits = *reinterpret_cast<const uint4*>(from);
  HalfVector vector;
  memcpy(&vector, &bits, sizeof bits);
  return vector;
}

__device__ inline void store_vector(__half* to, const HalfVector& vector) {
  uint4 bits;
  memcpy(&bits, &vector, sizeof bits);
  *reinterpret_cast<uint4*>(to) = bits;
}

__device__ inline void load_floats(const __half* from, float (&values)[vector_width]) {
  const HalfVector vector = load_vector(from);
#pragma unroll
  for (int pair = 0; pair < vector_width / 2; ++pair) {
    values[2 * pair] = __low2float(vector.pairs[pair]);
    values[2 * pair + 1] = __high2float(vector.pairs[pair]);
  }
}

__device__ inline void load_floats(const float* from, float (&values)[vector_width]) {
  const float4 halves[] = {reinterpret_cast<const float4*>(from)[0],
                           reinterpret_cast<const float4*>(from)[1]};
  memcpy(values, halves, sizeof halves);
}

__device__ inline void store_floats(__half* to, const float (&values)[vector_width]) {
  HalfVector vector;
#pragma unroll
  for (int pair = 0; pair < vector_width / 2; ++pair) {
    vector.pairs[pair] = __floats2half2_rn(values[2 * pair], values[2 * pair + 1]);
  }
  store_vector(to, vector);
}

__device__ inline void store_floats(float* to, const float (&values)[vector_width]) {
  float4* const halves = reinterpret_cast<float4*>(to);
  halves[0] = make_float4(values[0], values[1], values[2], values[3]);
  halves[1] = make_float4(values[4], values[5], values[6], values[7]);
}

}  // namespace saccade::kernels
