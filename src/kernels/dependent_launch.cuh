#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <utility>

#include "gpu/cuda_owners.h"
#include "gpu/device.h"

// Programmatic dependent launch: from Hopper on, a kernel's blocks start while the kernel before it
// still runs, and wait there. That hides the launch, and whatever needs no input.
namespace saccade::kernels {

// Every thread of a dependent kernel calls this before it touches anything but constants. It may
// not write earlier either, since the kernel before it may still be reading that memory.
__device__ inline void wait_for_inputs() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Lets the next kernel's blocks start. Called before the wait, it would fill the card with them.
__device__ inline void release_dependents() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// The caller checks cudaGetLastError, as after any launch.
template <typename... Parameters, typename... Arguments>
void launch_dependent(void (*kernel)(Parameters...), dim3 grid, dim3 block,
                      std::size_t shared_bytes, gpu::StreamView stream, Arguments&&... arguments) {
  // A new card may be running code that the driver compiled from an old card's, without the wait.
  cudaFuncAttributes code{};
  gpu::check(cudaFuncGetAttributes(&code, kernel), "load a kernel");
  const bool can_wait = code.ptxVersion >= 90 && gpu::limits().compute_capability == 0;
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid, block, shared_bytes, stream, &early, can_wait ? 1U : 0U};
  cudaLaunchKernelEx(&config, kernel, std::forward<Arguments>(arguments)...);
}

}  // namespace saccade::kernels
