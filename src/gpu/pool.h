#pragma once

#include <cstddef>
#include <memory>

#include "result/frame.h"

namespace saccade::gpu {

struct PoolOptions {
  Memory memory = Memory::pageable;
  std::size_t budget = std::size_t{1} << 32;
  int device_index = 0;
};

struct PoolUsage {
  std::size_t current = 0;  // Bytes allocated now, lent or idle.
  std::size_t peak = 0;
  std::size_t reused = 0;      // Bytes lent without a new allocation.
  std::size_t overflowed = 0;  // Bytes lent as pageable memory, past the budget or a failure.
};

// One buffer that belongs to no pool. Throws Error when that kind of memory cannot be had.
std::shared_ptr<Buffer> allocate_buffer(Memory memory, std::size_t bytes, int device_index);

// Recycles frame buffers. Safe on any thread, and a buffer may outlive its pool.
class BufferPool {
 public:
  explicit BufferPool(PoolOptions options);

  // A buffer aligned to 64 bytes, with undefined contents.
  //
  // At its budget, a device pool waits for a buffer to come back, so nobody may hold one while
  // asking for the next. A host pool never waits, because a decoder holds its reference frames
  // while it asks: it warns once and lends pageable memory that it does not keep.
  std::shared_ptr<Buffer> acquire(std::size_t bytes);

  // For a camera whose frames have this size. Allocates now, in one piece, what its frames and
  // those of the others can need when they pile up, within half the budget. While any such token
  // lives, the pool frees nothing except to keep to its budget, since freeing waits for the whole
  // card.
  [[nodiscard]] std::shared_ptr<void> reserve(std::size_t bytes);

  // Leaves a buffer's contents in host memory alone, as if a decoder had just written them. Only
  // managed memory needs it, and `acquire` does it itself.
  void return_to_host(const Buffer& buffer) const;

  const PoolOptions& options() const;
  PoolUsage usage() const;

 private:
  class FreeList;

  std::shared_ptr<FreeList> free_list_;
};

}  // namespace saccade::gpu
