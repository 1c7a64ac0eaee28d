#include "kernels/image/jpeg_check.h"

namespace saccade::kernels {
namespace {

struct AnyInBlock {
  __device__ bool operator()(bool own) const { return __syncthreads_or(own ? 1 : 0) != 0; }
};

__global__ void __launch_bounds__(jpeg::check_threads)
    check_scans(const __grid_constant__ JpegScans scans, bool* sound) {
  constexpr unsigned vectors = sizeof(jpeg::Scan) / sizeof(uint4);
  __shared__ uint4 copy[vectors];
  jpeg::Scan* scan = scans[blockIdx.x];
  for (unsigned index = threadIdx.x; index < vectors; index += blockDim.x) {
    copy[index] = reinterpret_cast<const uint4*>(scan)[index];
  }
  __syncthreads();
  const bool verdict = jpeg::is_sound(*reinterpret_cast<const jpeg::Scan*>(copy),
                                      reinterpret_cast<jpeg::Chunk*>(scan + 1), threadIdx.x,
                                      blockDim.x, AnyInBlock{});
  if (threadIdx.x == 0) {
    sound[blockIdx.x] = verdict;
  }
}

}  // namespace

void launch_jpeg_check(const JpegScans& scans, int count, bool* sound, gpu::StreamView stream) {
  check_scans<<<count, jpeg::check_threads, 0, stream>>>(scans, sound);
  gpu::check(cudaGetLastError(), "launch the check of JPEG pictures");
}

}  // namespace saccade::kernels
