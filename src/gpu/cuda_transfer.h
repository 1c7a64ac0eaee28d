#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "gpu/cuda_owners.h"
#include "gpu/transfer.h"

// The two directions of the bus, in each transfer mode. One thread at a time may use a link, and
// only once the work of its last use has finished.
namespace saccade::gpu {

// Gets one host buffer at a time to where kernels can read it.
class Uplink {
 public:
  Uplink(const TransferOptions& options, int device_index);

  // The CPU's part: makes room on the card, and fills the write-combined staging if there is any.
  void stage(const Buffer& buffer);

  // Enqueues what the buffer's kind of memory needs, and returns its address on the card. Mapped
  // memory, and managed memory without prefetch, need nothing: they cross when a kernel reads them.
  const std::uint8_t* send(const Buffer& buffer, StreamView stream);

  // Whether `send` leaves the crossing to the kernel.
  bool is_deferred(const Buffer& buffer) const;

 private:
  void copy_to_staging(const Buffer& buffer);
  bool make_room_on_card(std::size_t bytes);

  TransferOptions options_;
  int device_index_;
  // Both are reused while frames keep to about one size.
  PinnedBuffer staging_;
  DeviceBuffer copy_;
};

// A place that the card writes and the host then reads.
class Downlink {
 public:
  Downlink(const TransferOptions& options, int device_index, std::size_t bytes);

  std::size_t size() const { return host_->size; }
  const std::uint8_t* host() const { return host_->data; }

  // Whether kernels write `host()` itself. Otherwise they write device memory, which is copied.
  bool is_direct() const;
  std::uint8_t* direct() const { return host_->data; }

  // Whether the bytes only cross when the host reads them.
  bool comes_by_faults() const { return options_.mode == Memory::managed && !options_.prefetch; }

  // Makes them cross now, in that case, as reading them would. Returns how long that took.
  std::chrono::nanoseconds fault_in(std::size_t bytes) const;

  // These go before and after the writing. They cannot be captured in a graph.
  void open(StreamView stream) const;
  void close(StreamView stream) const;

  // Writes it from memory that the card can read. Can be captured.
  void fill(const void* from, std::size_t bytes, StreamView stream) const;

 private:
  TransferOptions options_;
  int device_index_;
  std::shared_ptr<Buffer> host_;
};

// A copy by a kernel rather than a copy engine. Both addresses are aligned to 16 bytes.
void launch_copy(void* to, const void* from, std::size_t bytes, StreamView stream);

}  // namespace saccade::gpu
