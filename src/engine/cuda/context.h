#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/cuda/conv/cudnn_plan.h"
#include "gpu/cuda_owners.h"

namespace saccade::engine::cuda {

// A stream, and what the launches on it take turns with.
struct Queue {
  gpu::Stream stream;
  CudnnHandle cudnn;
  gpu::DeviceBuffer workspace;
};

// What one run of a program has to itself. To its caller, all the work is on its own stream.
struct Context : Queue {
  Context(std::size_t arena_bytes, std::size_t workspace_bytes,
          std::span<const std::size_t> side_workspace_bytes = {}, std::size_t event_count = 0)
      : Queue{gpu::Stream(), make_cudnn_handle(), gpu::DeviceBuffer(workspace_bytes)},
        arena(arena_bytes) {
    while (events.size() < event_count) {
      events.emplace_back(gpu::Event::Use::quiet);
    }
    for (const std::size_t bytes : side_workspace_bytes) {
      sides.push_back({gpu::Stream(), cudnn, gpu::DeviceBuffer(bytes)});
    }
    // The unused samples of a padded batch are computed too, from whatever is here.
    gpu::check(cudaMemsetAsync(arena.data(), 0, arena.size(), stream.view()), "clear memory");
  }

  // As a plan numbers its streams.
  const Queue& queue(int index) const { return index == 0 ? *this : sides[index - 1]; }

  gpu::DeviceBuffer arena;
  std::vector<Queue> sides;
  std::vector<gpu::Event> events;
};

}  // namespace saccade::engine::cuda
