#pragma once

#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "compute/sampling.h"
#include "engine/cuda/timekeeper.h"
#include "gpu/cuda_transfer.h"
#include "result/request.h"

namespace saccade::engine::cuda {

// Makes lanes upload one after another. Side by side they would all finish late together, and the
// bus would then idle while they all computed.
struct UploadOrder {
  std::mutex mutex;
  cudaEvent_t last_ended = nullptr;
};

// Gets one lane's frames to where kernels can read them, on a stream of its own.
class Uploader {
 public:
  Uploader(const gpu::TransferOptions& options, int device_index, int largest_batch,
           const std::string& lane_name, UploadOrder& order);

  // Returns each frame's buffer as the card sees it. The work that read the last batch must have
  // finished.
  std::vector<const std::uint8_t*> send(std::span<const InferenceRequest> requests,
                                        Timekeeper& timekeeper);

  // Makes the stream wait until the frames are there.
  void precede(const gpu::Stream& reader, std::span<const InferenceRequest> requests) const;

  // Once the batch has finished.
  void report(std::span<const InferenceRequest> requests, std::span<const FrameSlot> slots,
              Timekeeper& timekeeper) const;

 private:
  bool write_combined_;
  UploadOrder* order_;  // Null unless a copy engine does all the work.
  Row lane_row_;
  Row row_;
  gpu::Stream stream_;
  gpu::Event began_{gpu::Event::Use::timing};
  gpu::Event ended_{gpu::Event::Use::timing};
  std::vector<gpu::Uplink> links_;  // One for each place in a batch.
};

}  // namespace saccade::engine::cuda
