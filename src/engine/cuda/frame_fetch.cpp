#include "engine/cuda/frame_fetch.h"

#include <algorithm>

#include "base/timing/stage_timer.h"

namespace saccade::engine::cuda {

FrameFetch::FrameFetch(const gpu::TransferOptions& options, int device_index,
                       const std::string& lane_name)
    : options_(options), device_index_(device_index), row_{RowKind::stream, lane_name + " fetch"} {}

void FrameFetch::start(std::span<const InferenceRequest> requests,
                       std::span<const std::uint8_t* const> addresses) {
  const ProfilerRange range(Stage::fetch);
  links_.resize(std::max(links_.size(), requests.size()));
  began_.record(stream_.view());
  for (std::size_t index = 0; index < requests.size(); ++index) {
    const std::size_t bytes = requests[index].buffer->size;
    std::optional<gpu::Downlink>& link = links_[index];
    if (!link || link->size() < bytes) {
      link.emplace(options_, device_index_, bytes);
    }
    link->open(stream_.view());
    link->fill(addresses[index], bytes, stream_.view());
    link->close(stream_.view());
  }
  ended_.record(stream_.view());
}

void FrameFetch::finish(std::span<const InferenceRequest> requests, Timekeeper& timekeeper) const {
  ended_.synchronize();
  std::size_t bytes = 0;
  std::chrono::nanoseconds faults{};
  for (std::size_t index = 0; index < requests.size(); ++index) {
    faults += links_[index]->fault_in(requests[index].buffer->size);
    bytes += requests[index].buffer->size;
  }
  timekeeper.record(row_, Stage::fetch, began_, ended_, static_cast<int>(requests.size()), bytes,
                    faults);
}

}  // namespace saccade::engine::cuda
