#include "gpu/cuda_transfer.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "base/error.h"
#include "base/log.h"
#include "gpu/cuda_versions.h"
#include "gpu/pool.h"

namespace saccade::gpu {
namespace {

// One photograph must not leave every place in every batch as large as itself.
bool needs_replacing(std::size_t capacity, std::size_t wanted) {
  constexpr std::size_t always_kept = std::size_t{16} << 20;
  return capacity < wanted || capacity > std::max(2 * wanted, always_kept);
}

// Write-combined memory can have another address on the card.
const std::uint8_t* mapped(void* pinned) {
  void* address = nullptr;
  check(cudaHostGetDevicePointer(&address, pinned, 0), "map host memory");
  return static_cast<const std::uint8_t*>(address);
}

}  // namespace

Uplink::Uplink(const TransferOptions& options, int device_index)
    : options_(options), device_index_(device_index) {}

void Uplink::stage(const Buffer& buffer) {
  if (options_.write_combined) {
    copy_to_staging(buffer);
  }
  if (buffer.memory != Memory::managed && !is_deferred(buffer)) {
    make_room_on_card(buffer.size);
  }
}

void Uplink::copy_to_staging(const Buffer& buffer) {
  if (needs_replacing(staging_.size(), buffer.size)) {
    staging_ = {};
    staging_ = PinnedBuffer(buffer.size, PinnedBuffer::Caching::write_combined);
  }
  std::memcpy(staging_.data(), buffer.data, buffer.size);
}

bool Uplink::make_room_on_card(std::size_t bytes) {
  try {
    if (needs_replacing(copy_.size(), bytes)) {
      copy_ = {};
      copy_ = DeviceBuffer(bytes);
    }
    return true;
  } catch (const Error& error) {
    static std::once_flag warned;
    std::call_once(warned, [&] {
      log::warning("{}; frames that do not fit are read from host memory", error.what());
    });
    return false;
  }
}

bool Uplink::is_deferred(const Buffer& buffer) const {
  // A pool past its budget lends pageable memory in any mode.
  const Memory memory = options_.write_combined ? options_.mode : buffer.memory;
  return memory == Memory::mapped || (memory == Memory::managed && !options_.prefetch);
}

const std::uint8_t* Uplink::send(const Buffer& buffer, StreamView stream) {
  std::uint8_t* source = options_.write_combined ? staging_.data<std::uint8_t>() : buffer.data;
  if (buffer.memory == Memory::managed && !options_.write_combined) {
    // A decoder faults back the pages of a frame that it still refers to. Sharing them with
    // cudaMemAdviseSetReadMostly would avoid that, but slows decoding several times more.
    if (options_.prefetch) {
      check(prefetch(source, buffer.size, device_index_, stream), "prefetch managed memory");
    }
    return source;
  }
  if (is_deferred(buffer)) {
    return mapped(source);
  }
  if (!make_room_on_card(buffer.size)) {
    copy_to_staging(buffer);
    return mapped(staging_.data());
  }
  check(cudaMemcpyAsync(copy_.data(), source, buffer.size, cudaMemcpyHostToDevice, stream),
        "upload a frame");
  return copy_.data<std::uint8_t>();
}

Downlink::Downlink(const TransferOptions& options, int device_index, std::size_t bytes)
    : options_(options),
      device_index_(device_index),
      host_(allocate_buffer(options.mode, bytes, device_index)) {}

bool Downlink::is_direct() const {
  return options_.mode == Memory::mapped || options_.mode == Memory::managed;
}

std::chrono::nanoseconds Downlink::fault_in(std::size_t bytes) const {
  const auto start = std::chrono::steady_clock::now();
  constexpr std::size_t smallest_page = 4096;
  const volatile std::uint8_t* data = host_->data;
  for (std::size_t at = 0; comes_by_faults() && at < bytes; at += smallest_page) {
    [[maybe_unused]] const std::uint8_t touched = data[at];
  }
  return std::chrono::steady_clock::now() - start;
}

void Downlink::open(StreamView stream) const {
  if (options_.mode == Memory::managed && options_.prefetch) {
    check(prefetch(host_->data, host_->size, device_index_, stream), "prefetch managed memory");
  }
}

void Downlink::close(StreamView stream) const {
  if (options_.mode == Memory::managed && options_.prefetch) {
    check(prefetch(host_->data, host_->size, cudaCpuDeviceId, stream), "prefetch managed memory");
  }
}

void Downlink::fill(const void* from, std::size_t bytes, StreamView stream) const {
  if (is_direct()) {
    launch_copy(host_->data, from, bytes, stream);
  } else {
    copy_async(host_->data, from, bytes, stream);
  }
}

}  // namespace saccade::gpu
