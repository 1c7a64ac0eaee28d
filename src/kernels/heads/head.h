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

  // Before the launches for a batch, once earlier ones have finished, with a request for each
  // slot. Not for capture.
  virtual void begin_batch(std::span<const InferenceRequest> /*requests*/,
                           gpu::StreamView /*stream*/) {}

  // Once they have finished. True if the results did not fit: it has made room for them, and the
  // batch must be run again.
  virtual bool make_room() { return false; }

  // The size of the block that a launch of this batch fills.
  virtual std::size_t result_bytes(int batch) const = 0;

  // `outputs` has the device's address of each of the graph's outputs, and `slots` is the table
  // that preprocessing read. `results` is aligned to 4 bytes and is only written, so it may be
  // mapped host memory. `origins`, on the device, has each slot's place among the requests of
  // begin_batch, or is null if that is its own. Can be captured in a graph.
  virtual void launch(std::span<const float* const> outputs, const FrameSlot* slots, int batch,
                      std::byte* results, gpu::StreamView stream, const int* origins) const = 0;

  // One sample's prediction, from a host copy of the block.
  virtual result::Prediction read(const std::byte* results, int sample) const = 0;
};

// These allocate on the current device.
std::unique_ptr<Head> make_head(const tasks::BoxHead& head, int max_batch);
std::unique_ptr<Head> make_head(const tasks::ClassHead& head, int max_batch);
std::unique_ptr<Head> make_head(const tasks::MultilabelHead& head, int max_batch);
std::unique_ptr<Head> make_head(const tasks::TextHead& head, int max_batch);
std::unique_ptr<Head> make_head(const tasks::EmbeddingHead& head, int max_batch);

// The device memory that a head takes for each place in a batch, with its results.
std::size_t bytes_for_each_sample(const tasks::BoxHead& head);
std::size_t bytes_for_each_sample(const tasks::ClassHead& head);
std::size_t bytes_for_each_sample(const tasks::MultilabelHead& head);
std::size_t bytes_for_each_sample(const tasks::TextHead& head);
std::size_t bytes_for_each_sample(const tasks::EmbeddingHead& head);

}  // namespace saccade::kernels
