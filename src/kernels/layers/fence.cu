#include "kernels/layers/fence.h"

namespace saccade::kernels {
namespace {

__global__ void fence() {}

}  // namespace

void launch_fence(gpu::StreamView stream) {
  fence<<<1, 1, 0, stream>>>();
  gpu::check(cudaGetLastError(), "launch a fence");
}

}  // namespace saccade::kernels
