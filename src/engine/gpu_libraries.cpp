#include "engine/gpu_libraries.h"

#if SACCADE_WITH_CUDA
#include "base/shared_library.h"
#include "base/timing/phase.h"
#include "engine/cuda/blas_library.h"
#include "engine/cuda/conv/cudnn_plan.h"
#endif

namespace saccade::engine {

void preload_gpu_libraries() {
#if SACCADE_WITH_CUDA
  // The loader takes one library at a time, and the driver's start must not wait for the others.
  if (SharedLibrary("libcuda.so.1")) {
    cuda::blas_library();
    cuda::preload_cudnn_parts();
    log_phase("cuBLASLt and cuDNN are loaded");
  }
#endif
}

}  // namespace saccade::engine
