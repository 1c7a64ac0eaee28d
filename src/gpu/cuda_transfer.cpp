#include "gpu/cuda_transfer.h"

#include <cstring>

#include "gpu/cuda_versions.h"
#include "gpu/pool.h"

namespace saccade::gpu {

Uplink::Uplink(const TransferOptions& options, int device_index)
    : options_(options), device_index_(device_index) {}

void Uplink::stage(const Buffer& buffer) {
  if (!options_.write_combined) {
    return;
  }
  if (staging_.size() < buffer.size) {
    staging_ = {};
    staging_ = PinnedBuffer(buffer.size, PinnedBuffer::Caching::write_combined);
  }
  std::memcpy(staging_.data(), buffer.data, buffer.size);
}

bool Uplink::is_deferred(const Buffer& buffer) const {
  // A pool past its budget lends pageable memory in any mode.
  const Memory memory = options_.write_combined ? options_.mode : buffer.memory;
  return memory == Memory::mapped || (memory == Memory::managed && !options_.prefetch);
}

const std::uint8_t* Uplink::send(const Buffer& buffer, StreamView stream) {
  std::uint8_t* source = options_.write_combined ? staging_.data<std::uint8_t>() : buffer.data;
  if (buffer.memory == Memory::managed && !options_.write_combined) {
    // The card then gets a copy. Were the pages to move, a decoder that still needs the frame as a
    // reference would fault every one of them back.
    check(advise(source, buffer.size, cudaMemAdviseSetReadMostly, device_index_),
          "share managed memory");
    if (options_.prefetch) {
      check(prefetch(source, buffer.size, device_index_, stream), "prefetch managed memory");
    }
    return source;
  }
  if (is_deferred(buffer)) {
    // Write-combined memory has another address on the card.
    void* address = nullptr;
    check(cudaHostGetDevicePointer(&address, source, 0), "map host memory");
    return static_cast<const std::uint8_t*>(address);
  }
  if (copy_.size() < buffer.size) {
    copy_ = {};
    copy_ = DeviceBuffer(buffer.size);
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
