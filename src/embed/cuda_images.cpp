#include <fmt/core.h>

#include <stdexcept>

#include "embed/images.h"
#include "gpu/cuda_owners.h"

namespace saccade::embed {

// A kernel that read any other address would leave the GPU unusable for the whole process.
void check_on_gpu(const void* address, const gpu::Device& device) {
  gpu::use_device(device.index);
  cudaPointerAttributes found{};
  gpu::check(cudaPointerGetAttributes(&found, address), "look up a picture's memory");
  if (found.type == cudaMemoryTypeUnregistered) {
    throw std::invalid_argument("it is said to be on the GPU, but is in host memory");
  }
  if (found.type == cudaMemoryTypeDevice && found.device != device.index) {
    throw std::invalid_argument(
        fmt::format("it is on cuda:{}, and the model on cuda:{}; move it, or set `device`",
                    found.device, device.index));
  }
}

std::shared_ptr<CUevent_st> mark_stream(void* stream, const gpu::Device& device) {
  gpu::use_device(device.index);
  const auto event = std::make_shared<gpu::Event>(gpu::Event::Use::quiet);
  event->record(static_cast<gpu::StreamView>(stream));
  return {event, event->get()};
}

}  // namespace saccade::embed
