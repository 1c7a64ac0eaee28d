#include "engine/cuda/blas_library.h"

#include <fmt/core.h>

#include "base/error.h"

#define SACCADE_QUOTED(text) #text
#define SACCADE_BLAS_NAME(version) "libcublasLt.so." SACCADE_QUOTED(version)

namespace saccade::engine::cuda {

const SharedLibrary& blas_library() {
  // One literal, since scripts/collect-libraries reads the name from the program.
  static const SharedLibrary library(SACCADE_BLAS_NAME(CUBLAS_VER_MAJOR));
  return library;
}

void require_blas() {
  if (!blas_library()) {
    throw Error(
        fmt::format("{}; install NVIDIA's cuBLAS, or use --device cpu", blas_library().problem()));
  }
}

void* find_in_blas(const char* name) {
  require_blas();
  void* function = blas_library().find<void>(name);
  if (function == nullptr) {
    throw Error(fmt::format("cuBLASLt has no {}", name));
  }
  return function;
}

}  // namespace saccade::engine::cuda
