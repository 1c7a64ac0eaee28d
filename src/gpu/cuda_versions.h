#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "gpu/cuda_owners.h"

// What differs between versions of CUDA. A place is a card's index, or cudaCpuDeviceId.
namespace saccade::gpu {

#if CUDART_VERSION >= 13000
inline cudaMemLocation location_of(int place) {
  cudaMemLocation location{};
  location.type = place == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
  location.id = place == cudaCpuDeviceId ? 0 : place;
  return location;
}

inline cudaError_t prefetch(const void* data, std::size_t bytes, int place, cudaStream_t stream) {
  return cudaMemPrefetchAsync(data, bytes, location_of(place), 0, stream);
}
#else
inline cudaError_t prefetch(const void* data, std::size_t bytes, int place, cudaStream_t stream) {
  return cudaMemPrefetchAsync(data, bytes, place, stream);
}
#endif

// A function of the driver, as CUDA 12.0 declared it. The program does not link the driver.
template <typename Function>
Function* driver_function(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault);
#else
  cudaGetDriverEntryPoint(name, &function, cudaEnableDefault);
#endif
  check(function != nullptr ? cudaSuccess : cudaErrorSymbolNotFound,
        "find a function of the driver");
  return reinterpret_cast<Function*>(function);
}

#if CUDART_VERSION >= 12080
constexpr cudaGraphConditionalNodeType switch_node = cudaGraphCondTypeSwitch;
#elif CUDART_VERSION >= 12040
constexpr cudaGraphConditionalNodeType switch_node = cudaGraphCondTypeIf;  // Never asked for.
#endif

#if CUDART_VERSION >= 12040
inline cudaError_t add_node(cudaGraph_t graph, cudaGraphNode_t after, cudaGraphNodeParams& node) {
  cudaGraphNode_t added = nullptr;
#if CUDART_VERSION >= 13000
  return cudaGraphAddNode(&added, graph, &after, nullptr, 1, &node);
#else
  return cudaGraphAddNode(&added, graph, &after, 1, &node);
#endif
}
#endif

}  // namespace saccade::gpu
