#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "base/box_decoding.h"
#include "base/frame.h"
#include "base/sampling.h"
#include "gpu/cuda_owners.h"

namespace saccade::kernels {

// find_detections for a whole batch, on the device, with no limit on the number of candidates.
// It owns its workspace, so launches on one object must not overlap: each lane has its own.
class Postprocessor {
 public:
  // Allocates on the current device. `least_scores` serve the frames that bring none.
  Postprocessor(const OutputFormat& format, std::span<const int> class_ids, int max_batch,
                LeastScores least_scores = {});

  // For the launches that follow on the stream, once earlier ones have finished. It enqueues
  // nothing when each place in the batch has the scores that it had before. Not for capture.
  void set_least_scores(std::span<const Frame> frames, gpu::StreamView stream);

  // The device memory that the constructor takes.
  static std::size_t workspace_bytes(const OutputFormat& format, int max_batch);

  // The size of the block that a launch of this batch fills.
  std::size_t result_bytes(int batch) const;

  // `slots` is the table that preprocessing read. `results` is aligned to 4 bytes and is only
  // written, so it may be mapped host memory. Can be captured in a graph. `origins`, on the
  // device, has each slot's place among the frames of set_least_scores, unless that is its own.
  void launch(const RawOutput& output, const FrameSlot* slots, int batch, std::byte* results,
              gpu::StreamView stream, const int* origins = nullptr) const;

  // One frame's detections, from a host copy of the block.
  std::vector<Detection> read(const std::byte* results, int frame) const;

 private:
  void check_room(int batch) const;

  OutputFormat format_;
  int max_batch_;
  std::vector<int> host_class_ids_;
  std::shared_ptr<const LeastScores> own_scores_;
  // What the device has for each place. Holding them keeps their addresses from being used again.
  std::vector<std::shared_ptr<const LeastScores>> sent_scores_;
  gpu::PinnedBuffer host_thresholds_;
  gpu::DeviceBuffer thresholds_;
  gpu::DeviceBuffer class_ids_;
  gpu::DeviceBuffer verdicts_;
};

}  // namespace saccade::kernels
