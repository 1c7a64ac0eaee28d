#ifdef __x86_64__

#include <immintrin.h>

#define SACCADE_INSTRUCTIONS "avx512f,avx512dq,fma"
#include "engine/cpu/kernels.h"

namespace saccade::engine::cpu {
namespace {

using Vector = __m512;
constexpr int lanes = 16;
constexpr int panel_vectors = 4;
constexpr __mmask16 all_lanes = 0xFFFF;

SACCADE_INLINE Vector splat(float value) {
  return _mm512_set1_ps(value);
}

SACCADE_INLINE Vector multiply_add(Vector x, Vector y, Vector z) {
  return _mm512_fmadd_ps(x, y, z);
}

SACCADE_INLINE Vector load(const float* from) {
  return _mm512_loadu_ps(from);
}

SACCADE_INLINE void store(float* to, Vector value) {
  _mm512_storeu_ps(to, value);
}

SACCADE_INLINE Vector load_first(const float* from, int count) {
  return _mm512_maskz_loadu_ps(all_lanes >> (lanes - count), from);
}

SACCADE_INLINE void store_first(float* to, Vector value, int count) {
  _mm512_mask_storeu_ps(to, all_lanes >> (lanes - count), value);
}

SACCADE_INLINE Vector fraction(Vector x) {
  return _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

SACCADE_INLINE Vector scale_by_whole_power(Vector x, Vector exponent) {
  return _mm512_maskz_scalef_ps(all_lanes, x, exponent);
}

SACCADE_INLINE Vector limit_exponent(Vector exponent) {
  return exponent;
}

}  // namespace
}  // namespace saccade::engine::cpu

#include "engine/cpu/kernel_code.h"

constinit const saccade::engine::cpu::Kernels saccade::engine::cpu::avx512_kernels =
    list_kernels("avx512");

#endif
