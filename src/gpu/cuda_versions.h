#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

// What differs between CUDA 12 and 13. A place is a card's index, or cudaCpuDeviceId.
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

}  // namespace saccade::gpu
