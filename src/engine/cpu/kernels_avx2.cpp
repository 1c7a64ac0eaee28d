#ifdef __x86_64__

#include <immintrin.h>

#define SACCADE_INSTRUCTIONS "avx2,fma"
#include "engine/cpu/kernels.h"

namespace saccade::engine::cpu {
namespace {

using Vector = __m256;
constexpr int lanes = 8;
constexpr int panel_vectors = 2;

SACCADE_INLINE Vector splat(float value) {
  return _mm256_set1_ps(value);
}

SACCADE_INLINE Vector multiply_add(Vector x, Vector y, Vector z) {
  return _mm256_fmadd_ps(x, y, z);
}

SACCADE_INLINE Vector load(const float* from) {
  return _mm256_loadu_ps(from);
}

SACCADE_INLINE void store(float* to, Vector value) {
  _mm256_storeu_ps(to, value);
}

SACCADE_INLINE __m256i first_lanes(int count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

SACCADE_INLINE Vector load_first(const float* from, int count) {
  return _mm256_maskload_ps(from, first_lanes(count));
}

SACCADE_INLINE void store_first(float* to, Vector value, int count) {
  // AMD's masked stores are slow.
  if (count == lanes) {
    store(to, value);
  } else {
    _mm256_maskstore_ps(to, first_lanes(count), value);
  }
}

SACCADE_INLINE Vector fraction(Vector x) {
  return x - _mm256_floor_ps(x);
}

SACCADE_INLINE Vector scale_by_whole_power(Vector x, Vector exponent) {
  const __m256i biased = _mm256_cvtps_epi32(_mm256_floor_ps(exponent) + 127.0F);
  return x * _mm256_castsi256_ps(_mm256_slli_epi32(biased, 23));
}

// The limits are the exponents of zero and infinity. A NaN survives only as the second operand.
SACCADE_INLINE Vector limit_exponent(Vector exponent) {
  return _mm256_min_ps(splat(128), _mm256_max_ps(splat(-127), exponent));
}

}  // namespace
}  // namespace saccade::engine::cpu

#include "engine/cpu/kernel_code.h"

constinit const saccade::engine::cpu::Kernels saccade::engine::cpu::avx2_kernels =
    list_kernels("avx2");

#endif
