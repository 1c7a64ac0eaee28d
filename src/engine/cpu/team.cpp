#include "engine/cpu/team.h"

#include <omp.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace saccade::engine::cpu {
namespace {

#ifdef __x86_64__
constexpr unsigned flush_denormals = 0x8040;  // MXCSR's FTZ and DAZ.

unsigned float_mode() {
  return _mm_getcsr();
}

void set_float_mode(unsigned mode) {
  _mm_setcsr(mode);
}
#else
constexpr unsigned flush_denormals = 0;

unsigned float_mode() {
  return 0;
}

void set_float_mode(unsigned /*mode*/) {}
#endif

void set_team_float_mode(unsigned mode) {
#pragma omp parallel
  set_float_mode(mode);
}

}  // namespace

Team::Team(int threads) : previous_threads_(omp_get_max_threads()), previous_mode_(float_mode()) {
  omp_set_num_threads(threads);
  set_team_float_mode(previous_mode_ | flush_denormals);
}

Team::~Team() {
  set_team_float_mode(previous_mode_);
  omp_set_num_threads(previous_threads_);
}

}  // namespace saccade::engine::cpu
