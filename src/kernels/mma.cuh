#pragma once

#include <cstdint>

// One warp's products on the tensor cores of any GPU from Turing on.
namespace saccade::kernels {

#if __CUDA_ARCH__ >= 800
constexpr bool is_compiled_for_turing = false;
#else
constexpr bool is_compiled_for_turing = true;
#endif

// Four 8x8 matrices of FP16, of which each lane names one row by its address in shared memory.
template <bool Turned = false>
__device__ inline void load_matrices(std::uint32_t row, unsigned (&parts)[4]) {
  // NOLINTNEXTLINE(bugprone-branch-clone): it does not compare the instructions.
  if constexpr (Turned) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(parts[0]), "=r"(parts[1]), "=r"(parts[2]), "=r"(parts[3])
                 : "r"(row)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(parts[0]), "=r"(parts[1]), "=r"(parts[2]), "=r"(parts[3])
                 : "r"(row)
                 : "memory");
  }
}

// sums[16 x 8] += left[16 x 16] x right[16 x 8]. Turing takes half that depth at a time.
template <bool AsTuring = false>
__device__ inline void multiply_16x8(float* sums, const unsigned (&left)[4], unsigned top,
                                     unsigned bottom) {
  if constexpr (AsTuring || is_compiled_for_turing) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
          "{%0, %1, %2, %3};"
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
          : "r"(left[2 * half]), "r"(left[2 * half + 1]), "r"(half == 0 ? top : bottom));
    }
  } else {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(top), "r"(bottom));
  }
}

}  // namespace saccade::kernels
