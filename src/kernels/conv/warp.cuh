#pragma once

#include <cstdint>

// Instructions that the tensor-core kernels use on every GPU from Turing on.
namespace saccade::kernels {

constexpr int warp_threads = 32;
constexpr int group_warps = 4;
constexpr int group_threads = group_warps * warp_threads;

__device__ inline std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

__device__ inline float fast_tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline void prefetch_to_l2(const void* data) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(data));
}

}  // namespace saccade::kernels
