#pragma once

#include <cstddef>

#include "engine/cuda/cudnn_plan.h"
#include "gpu/cuda_owners.h"

namespace saccade::engine::cuda {

// What one sequence of launches has to itself.
struct Context {
  Context(std::size_t arena_bytes, std::size_t workspace_bytes)
      : arena(arena_bytes), workspace(workspace_bytes) {
    // The unused samples of a padded batch are computed too, from whatever is here.
    gpu::check(cudaMemsetAsync(arena.data(), 0, arena.size(), stream.view()), "clear memory");
  }

  gpu::Stream stream;
  CudnnHandle cudnn = make_cudnn_handle();
  gpu::DeviceBuffer arena;
  gpu::DeviceBuffer workspace;
};

}  // namespace saccade::engine::cuda
