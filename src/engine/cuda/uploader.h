#pragma once

#include <span>
#include <vector>

#include "base/frame.h"
#include "gpu/cuda_owners.h"

namespace saccade::engine::cuda {

// Gets one lane's frames to where kernels can read them, on a stream of its own.
class Uploader {
 public:
  // Returns the pictures as the card sees them, and makes `reader` wait until they are there. The
  // work that read the last batch must have finished.
  std::vector<Picture> bring(std::span<const Frame> frames, const gpu::Stream& reader);

 private:
  gpu::Stream stream_;
  gpu::Event uploaded_;
  // One for each place in a batch. They grow to the largest frame and are then reused.
  std::vector<gpu::DeviceBuffer> staging_;
};

}  // namespace saccade::engine::cuda
