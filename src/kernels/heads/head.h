#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "compute/sampling.h"
#include "gpu/cuda_owners.h"
#include "tasks/head.h"

namespace saccade::kernels {

// tasks::decode for a whole batch, on the device. It owns its workspace, so launches on one object
// must not overlap: each lane has its own.
class Head {
 public:
  virtual ~Head() = default;

  // For the launches that follow on the stream, once earlier ones have finished. It enqueues
  // nothing when each place in the batch has the scores that it had before. Not for capture.
  virtual void set_class_thresholds(std::span<const InferenceRequest> /*requests*/,
                                    gpu::StreamView /*stream*/) {}

  // The size of the block that a launch of this batch fills.
  virtual std::size_t result_bytes(int batch) const = 0;

  // `outputs` has the device's address of each of the graph's outputs, and `slots` is the table
  // that preprocessing read. `results` is aligned to 4 bytes and is only written, so it may be
  // mapped host memory. `origins`, on the device, has each slot's place among the requests of
  // set_least_scores, or is null if that is its own. Can be captured in a graph.
  virtual void launch(std::span<const float* const> outputs, const FrameSlot* slots, int batch,
                      std::byte* results, gpu::StreamView stream, const int* origins) const = 0;

  // One sample's prediction, from a host copy of the block.
  virtual result::Prediction read(const std::byte* results, int sample) const = 0;
};

// These allocate on the current device.
std::unique_ptr<Head> make_head(const tasks::BoxHead& head, int max_batch);
std::unique_ptr<Head> make_head(const tasks::ClassHead& head, int max_batch);

// The device memory that a head takes for each place in a batch, with its results.
std::size_t bytes_for_each_sample(const tasks::BoxHead& head);
std::size_t bytes_for_each_sample(const tasks::ClassHead& head);

}  // namespace saccade::kernels
