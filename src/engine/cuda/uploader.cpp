#include "engine/cuda/uploader.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/timing/stage_timer.h"

namespace saccade::engine::cuda {
namespace {

bool on_host(const InferenceRequest& request) {
  return request.buffer->memory != Memory::device;
}

int count_on_host(std::span<const InferenceRequest> requests) {
  return static_cast<int>(std::count_if(requests.begin(), requests.end(), on_host));
}

// Crops of one frame share its buffer, which crosses the bus for the first of them alone.
std::size_t first_with_buffer(std::span<const InferenceRequest> requests, std::size_t index) {
  if (!requests[index].region) {
    return index;
  }
  return std::ranges::find(requests, requests[index].buffer, &InferenceRequest::buffer) -
         requests.begin();
}

bool is_sent(std::span<const InferenceRequest> requests, std::size_t index) {
  return on_host(requests[index]) && first_with_buffer(requests, index) == index;
}

}  // namespace

Uploader::Uploader(const gpu::TransferOptions& options, int device_index, int largest_batch,
                   const std::string& lane_name, UploadOrder& order)
    : write_combined_(options.write_combined),
      order_(options.mode == Memory::pinned ? &order : nullptr),
      lane_row_{RowKind::lane, lane_name},
      row_{RowKind::stream, lane_name + " upload"} {
  links_.reserve(largest_batch);
  for (int place = 0; place < largest_batch; ++place) {
    links_.emplace_back(options, device_index);
  }
}

std::vector<const std::uint8_t*> Uploader::send(std::span<const InferenceRequest> requests,
                                                Timekeeper& timekeeper) {
  std::vector<const std::uint8_t*> addresses(requests.size());
  std::transform(requests.begin(), requests.end(), addresses.begin(),
                 [](const InferenceRequest& request) { return request.buffer->data; });
  const int count = count_on_host(requests);
  if (count == 0) {
    return addresses;
  }
  const auto for_each_on_host = [&](const auto& use) {
    for (std::size_t index = 0; index < requests.size(); ++index) {
      if (is_sent(requests, index)) {
        use(links_[index], *requests[index].buffer, addresses[index]);
      }
    }
  };
  {
    std::optional<StageTimer> timer;
    if (write_combined_) {
      timer.emplace(timekeeper.recorder(), lane_row_, Stage::staging, count);
    }
    for_each_on_host([](gpu::Uplink& link, const Buffer& buffer, auto&) { link.stage(buffer); });
  }
  const ProfilerRange range(Stage::upload);
  std::unique_lock<std::mutex> turn;
  if (order_ != nullptr) {
    turn = std::unique_lock(order_->mutex);
    if (cudaEvent_t previous = std::exchange(order_->last_ended, ended_.get())) {
      stream_.wait(previous);
    }
  }
  began_.record(stream_.view());
  for_each_on_host([&](gpu::Uplink& link, const Buffer& buffer, const std::uint8_t*& address) {
    address = link.send(buffer, stream_.view());
  });
  ended_.record(stream_.view());
  for (std::size_t index = 0; index < requests.size(); ++index) {
    addresses[index] = addresses[first_with_buffer(requests, index)];
  }
  return addresses;
}

void Uploader::precede(const gpu::Stream& reader,
                       std::span<const InferenceRequest> requests) const {
  for (const InferenceRequest& request : requests) {
    if (!on_host(request)) {
      reader.wait(request.buffer->written);
    }
  }
  if (count_on_host(requests) > 0) {
    reader.wait(ended_.get());
  }
}

void Uploader::report(std::span<const InferenceRequest> requests, std::span<const FrameSlot> slots,
                      Timekeeper& timekeeper) const {
  std::size_t bytes = 0;
  bool copied = false;
  for (std::size_t index = 0; index < requests.size(); ++index) {
    const Buffer& buffer = *requests[index].buffer;
    if (is_sent(requests, index)) {
      // Faults move whole blocks of pages, but mapped memory gives only what a kernel reads.
      const bool deferred = links_[index].is_deferred(buffer);
      bytes +=
          deferred && buffer.memory != Memory::managed ? sampled_bytes(slots[index]) : buffer.size;
      copied = copied || !deferred;
    }
  }
  if (bytes > 0) {
    timekeeper.record(row_, Stage::upload, copied ? began_ : ended_, ended_,
                      count_on_host(requests), bytes);
  }
}

}  // namespace saccade::engine::cuda
