#include "engine/cuda/uploader.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/stage_timer.h"

namespace saccade::engine::cuda {
namespace {

bool on_host(const Frame& frame) {
  return frame.buffer->memory != Memory::device;
}

int count_on_host(std::span<const Frame> frames) {
  return static_cast<int>(std::count_if(frames.begin(), frames.end(), on_host));
}

// Crops of one frame share its buffer, which crosses the bus for the first of them alone.
std::size_t first_with_buffer(std::span<const Frame> frames, std::size_t index) {
  if (!frames[index].region) {
    return index;
  }
  return std::ranges::find(frames, frames[index].buffer, &Frame::buffer) - frames.begin();
}

bool is_sent(std::span<const Frame> frames, std::size_t index) {
  return on_host(frames[index]) && first_with_buffer(frames, index) == index;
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

std::vector<const std::uint8_t*> Uploader::send(std::span<const Frame> frames,
                                                Timekeeper& timekeeper) {
  std::vector<const std::uint8_t*> addresses(frames.size());
  std::transform(frames.begin(), frames.end(), addresses.begin(),
                 [](const Frame& frame) { return frame.buffer->data; });
  const int count = count_on_host(frames);
  if (count == 0) {
    return addresses;
  }
  const auto for_each_on_host = [&](const auto& use) {
    for (std::size_t index = 0; index < frames.size(); ++index) {
      if (is_sent(frames, index)) {
        use(links_[index], *frames[index].buffer, addresses[index]);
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
  for (std::size_t index = 0; index < frames.size(); ++index) {
    addresses[index] = addresses[first_with_buffer(frames, index)];
  }
  return addresses;
}

void Uploader::precede(const gpu::Stream& reader, std::span<const Frame> frames) const {
  for (const Frame& frame : frames) {
    if (!on_host(frame)) {
      reader.wait(frame.buffer->written);
    }
  }
  if (count_on_host(frames) > 0) {
    reader.wait(ended_.get());
  }
}

void Uploader::report(std::span<const Frame> frames, std::span<const FrameSlot> slots,
                      Timekeeper& timekeeper) const {
  std::size_t bytes = 0;
  bool copied = false;
  for (std::size_t index = 0; index < frames.size(); ++index) {
    const Buffer& buffer = *frames[index].buffer;
    if (is_sent(frames, index)) {
      // Faults move whole blocks of pages, but mapped memory gives only what a kernel reads.
      const bool deferred = links_[index].is_deferred(buffer);
      bytes +=
          deferred && buffer.memory != Memory::managed ? sampled_bytes(slots[index]) : buffer.size;
      copied = copied || !deferred;
    }
  }
  if (bytes > 0) {
    timekeeper.record(row_, Stage::upload, copied ? began_ : ended_, ended_, count_on_host(frames),
                      bytes);
  }
}

}  // namespace saccade::engine::cuda
