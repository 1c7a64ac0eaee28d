#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/cuda/timekeeper.h"
#include "gpu/cuda_transfer.h"
#include "result/request.h"

namespace saccade::engine::cuda {

// Brings a batch's frames back whole, as a viewer would need them, beside the lane's other work.
class FrameFetch {
 public:
  FrameFetch(const gpu::TransferOptions& options, int device_index, const std::string& lane_name);

  const gpu::Stream& stream() const { return stream_; }

  // `addresses` are the frames' buffers as the card sees them.
  void start(std::span<const InferenceRequest> requests,
             std::span<const std::uint8_t* const> addresses);
  void finish(std::span<const InferenceRequest> requests, Timekeeper& timekeeper) const;

 private:
  gpu::TransferOptions options_;
  int device_index_;
  Row row_;
  gpu::Stream stream_;
  gpu::Event began_{gpu::Event::Use::timing};
  gpu::Event ended_{gpu::Event::Use::timing};
  std::vector<std::optional<gpu::Downlink>> links_;
};

}  // namespace saccade::engine::cuda
