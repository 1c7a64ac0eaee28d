#pragma once

#include <cublasLt.h>

#include "base/shared_library.h"

namespace saccade::engine::cuda {

// cuBLASLt takes longer to load than all the program's other libraries together.
const SharedLibrary& blas_library();

// Throws Error when cuBLASLt cannot be loaded.
void require_blas();

// Throws Error when it is missing.
void* find_in_blas(const char* name);

}  // namespace saccade::engine::cuda

// One of cuBLASLt's functions, to call. Naming one directly would link the library again.
#define SACCADE_BLAS(name)                                                               \
  [] {                                                                                   \
    static auto* const function =                                                        \
        reinterpret_cast<decltype(name)*>(::saccade::engine::cuda::find_in_blas(#name)); \
    return function;                                                                     \
  }()
