#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/box_decoding.h"
#include "base/sampling.h"
#include "gpu/cuda_owners.h"

namespace saccade::kernels {

// find_detections for a whole batch, on the device, with no limit on the number of candidates.
// It owns its workspace, so launches on one object must not overlap: each lane has its own.
class Postprocessor {
 public:
  // Allocates on the current device.
  Postprocessor(const OutputFormat& format, std::span<const int> class_ids, int max_batch);

  // The device memory that the constructor takes.
  static std::size_t workspace_bytes(const OutputFormat& format, int max_batch);

  // The size of the block that a launch of this batch fills.
  std::size_t result_bytes(int batch) const;

  // `slots` is the table that preprocessing read. `results` is aligned to 4 bytes and is only
  // written, so it may be mapped host memory. Can be captured in a graph.
  void launch(const RawOutput& output, const FrameSlot* slots, int batch, std::byte* results,
              gpu::StreamView stream) const;

  // One frame's detections, from a host copy of the block.
  std::vector<Detection> read(const std::byte* results, int frame) const;

 private:
  OutputFormat format_;
  int max_batch_;
  gpu::DeviceBuffer class_ids_;
  gpu::DeviceBuffer verdicts_;
};

}  // namespace saccade::kernels
