#include "engine/cpu/kernels.h"

namespace saccade::engine::cpu {

std::vector<const Kernels*> usable_kernels() {
  std::vector<const Kernels*> usable;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) {
    usable.push_back(&avx512_kernels);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    usable.push_back(&avx2_kernels);
  }
#endif
  return usable;
}

const Kernels* fastest_kernels() {
  static const std::vector<const Kernels*> usable = usable_kernels();
  return usable.empty() ? nullptr : usable.front();
}

}  // namespace saccade::engine::cpu
