#include <algorithm>

#include "gpu/cuda_transfer.h"
#include "gpu/driver.h"

namespace saccade::gpu {
namespace {

__global__ void copy(std::uint8_t* to, const std::uint8_t* from, std::size_t bytes) {
  const std::size_t first = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const std::size_t vectors = bytes / sizeof(uint4);
  for (std::size_t index = first; index < vectors; index += std::size_t{gridDim.x} * blockDim.x) {
    reinterpret_cast<uint4*>(to)[index] = reinterpret_cast<const uint4*>(from)[index];
  }
  if (const std::size_t index = vectors * sizeof(uint4) + first; index < bytes) {
    to[index] = from[index];
  }
}

}  // namespace

int driver::compiled_capability() {
  cudaFuncAttributes code{};
  const cudaError_t status = cudaFuncGetAttributes(&code, copy);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
      status == cudaErrorUnsupportedPtxVersion || status == cudaErrorJitCompilerNotFound ||
      status == cudaErrorJitCompilationDisabled) {
    cudaGetLastError();
    return 0;
  }
  check(status, "load a kernel");
  return code.ptxVersion;
}

void launch_copy(void* to, const void* from, std::size_t bytes, StreamView stream) {
  constexpr unsigned threads = 256;
  // Enough to fill the bus, while leaving room on the card for the network.
  constexpr std::size_t most_blocks = 256;
  const auto blocks =
      static_cast<unsigned>(std::min(bytes / sizeof(uint4) / threads + 1, most_blocks));
  copy<<<blocks, threads, 0, stream>>>(static_cast<std::uint8_t*>(to),
                                       static_cast<const std::uint8_t*>(from), bytes);
  check(cudaGetLastError(), "launch a copy");
}

}  // namespace saccade::gpu
