#include "gpu/pool.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <list>
#include <map>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "gpu/driver.h"
#include "gpu/slow_call.h"

namespace saccade::gpu {
namespace {

using Clock = std::chrono::steady_clock;

// A size that no frame has asked for in this long makes room for a new one.
constexpr auto idle_lifetime = std::chrono::seconds(2);

// Sixteen sizes for each doubling, so that pictures of nearly one size share buffers.
std::size_t size_class(std::size_t bytes) {
  const std::size_t unit = std::max<std::size_t>(std::bit_floor(bytes) / 16, 4096);
  return std::max<std::size_t>((bytes + unit - 1) / unit, 1) * unit;
}

// One camera's frames wait for half a second. Many cameras share the pipeline's limit on frames in
// flight, beyond which each may have one more, and one that is being decoded.
std::size_t frames_to_reserve(std::size_t cameras) {
  return std::min(16 * cameras, 256 + 2 * cameras);
}

std::shared_ptr<Buffer> allocate_pageable(std::size_t bytes) {
  struct Block {
    std::unique_ptr<void, void (*)(void*)> memory;
    Buffer buffer;
  };
  const auto block = std::make_shared<Block>(
      Block{{std::aligned_alloc(64, (bytes + 63) / 64 * 64), std::free}, {}});
  if (!block->memory) {
    throw std::bad_alloc();
  }
  block->buffer = {static_cast<std::uint8_t*>(block->memory.get()), bytes, Memory::pageable};
  return {block, &block->buffer};
}

}  // namespace

std::shared_ptr<Buffer> allocate_buffer(Memory memory, std::size_t bytes, int device_index) {
  return memory == Memory::pageable ? allocate_pageable(bytes)
                                    : driver::allocate(memory, bytes, device_index);
}

class BufferPool::FreeList : public std::enable_shared_from_this<FreeList> {
 public:
  explicit FreeList(PoolOptions options) : options_(options) {}

  std::shared_ptr<Buffer> acquire(std::size_t bytes) {
    const std::size_t capacity = size_class(bytes);
    std::list<Block> evicted;
    std::unique_lock lock(mutex_);
    while (true) {
      if (std::shared_ptr<Buffer> buffer = take_idle(capacity)) {
        usage_.reused += bytes;
        return lend({std::move(buffer), capacity}, bytes);
      }
      evict_for(capacity, evicted);
      // One frame larger than the card's whole budget is still worth a try.
      if (usage_.current + capacity <= budget_ || (on_device() && usage_.current == 0)) {
        break;
      }
      if (!on_device()) {
        lock.unlock();
        return overflow(bytes, fmt::format("the host memory pool has used its budget of {} "
                                           "(pipeline.host_memory_mb)",
                                           format_bytes(options_.budget)));
      }
      returned_.wait(lock);
    }
    usage_.current += capacity;
    ++sizes_[capacity].buffers;
    const double least_logged = cameras_ > 0 ? 0 : 2;
    // What was evicted may have made room for more than this one.
    returned_.notify_one();
    // Allocating and freeing can take milliseconds, and other sources must not wait for that.
    lock.unlock();
    if (!evicted.empty()) {
      const SlowCall call("freeing idle frames", least_logged);
      evicted.clear();
    }
    const SlowCall call("growing the pool of frames", least_logged);
    std::shared_ptr<Buffer> buffer = allocate(capacity, bytes);
    return buffer ? buffer : acquire(bytes);
  }

  std::shared_ptr<void> reserve(std::size_t bytes) {
    const std::size_t capacity = size_class(bytes);
    std::unique_lock lock(mutex_);
    Size& size = sizes_[capacity];
    ++cameras_;
    const std::size_t wanted = frames_to_reserve(++size.cameras);
    const std::size_t count =
        std::min(wanted - std::min(wanted, size.buffers),
                 (budget_ / 2 - std::min(budget_ / 2, usage_.current)) / capacity);
    size.buffers += count;
    usage_.current += count * capacity;
    lock.unlock();
    std::shared_ptr<void> token(this, [self = shared_from_this(), capacity](void* /*unused*/) {
      const std::lock_guard ending(self->mutex_);
      --self->cameras_;
      --self->sizes_[capacity].cameras;
    });
    std::vector<std::shared_ptr<Buffer>> buffers = allocate_ahead(capacity, count);
    lock.lock();
    size.buffers -= count - buffers.size();
    usage_.current -= (count - buffers.size()) * capacity;
    usage_.peak = std::max(usage_.peak, usage_.current);
    for (std::shared_ptr<Buffer>& buffer : buffers) {
      idle_.push_back({std::move(buffer), capacity, Clock::now()});
    }
    lock.unlock();
    returned_.notify_all();
    return token;
  }

  const PoolOptions& options() const { return options_; }

  PoolUsage usage() const {
    const std::lock_guard lock(mutex_);
    return usage_;
  }

 private:
  struct Block {
    std::shared_ptr<Buffer> buffer;
    std::size_t capacity = 0;
    Clock::time_point idle_since;
  };

  struct Size {
    std::size_t buffers = 0;  // Lent, idle or being allocated.
    std::size_t cameras = 0;
  };

  bool on_device() const { return options_.memory == Memory::device; }

  // None when they cannot be had. Frames then ask one at a time, and meet the fault themselves.
  std::vector<std::shared_ptr<Buffer>> allocate_ahead(std::size_t capacity, std::size_t count) const
      try {
    if (on_device() && count > 0) {
      return driver::allocate_together(capacity, count, options_.device_index);
    }
    std::vector<std::shared_ptr<Buffer>> buffers(count);
    std::ranges::generate(
        buffers, [&] { return allocate_buffer(options_.memory, capacity, options_.device_index); });
    return buffers;
  } catch (const std::exception& error) {
    log::debug("no frames were reserved: {}", error.what());
    return {};
  }

  std::shared_ptr<Buffer> take_idle(std::size_t capacity) {
    const auto found = std::find_if(idle_.begin(), idle_.end(),
                                    [&](const Block& block) { return block.capacity == capacity; });
    if (found == idle_.end()) {
      return nullptr;
    }
    std::shared_ptr<Buffer> buffer = std::move(found->buffer);
    idle_.erase(found);
    return buffer;
  }

  void evict_for(std::size_t capacity, std::list<Block>& evicted) {
    const Clock::time_point stale = Clock::now() - idle_lifetime;
    while (!idle_.empty() && (usage_.current + capacity > budget_ ||
                              (cameras_ == 0 && idle_.back().idle_since < stale))) {
      --sizes_[idle_.back().capacity].buffers;
      usage_.current -= idle_.back().capacity;
      evicted.splice(evicted.end(), idle_, std::prev(idle_.end()));
    }
  }

  // Null when the caller should try again.
  std::shared_ptr<Buffer> allocate(std::size_t capacity, std::size_t bytes) {
    try {
      Block block{allocate_buffer(options_.memory, capacity, options_.device_index), capacity};
      const std::lock_guard lock(mutex_);
      usage_.peak = std::max(usage_.peak, usage_.current);
      return lend(std::move(block), bytes);
    } catch (const std::exception& error) {
      const bool has_others = give_up(capacity);
      // Something else has taken the card's memory, so the buffers that we have must go round.
      if (on_device() && has_others) {
        return nullptr;
      }
      if (on_device() || options_.memory == Memory::pageable) {
        throw;
      }
      return overflow(bytes, error.what());
    }
  }

  // Returns whether the pool has any other buffer.
  bool give_up(std::size_t capacity) {
    const std::lock_guard lock(mutex_);
    usage_.current -= capacity;
    --sizes_[capacity].buffers;
    // Otherwise every later frame would wait for the same failure.
    if (usage_.current > 0 || options_.memory != Memory::device) {
      budget_ = std::min(budget_, usage_.current);
    }
    returned_.notify_all();
    return usage_.current > 0;
  }

  std::shared_ptr<Buffer> overflow(std::size_t bytes, const std::string& cause) {
    std::call_once(warned_, [&] {
      log::warning("{}; further frames use pageable memory that is not recycled, which is slower",
                   cause);
    });
    std::shared_ptr<Buffer> buffer = allocate_pageable(size_class(bytes));
    buffer->size = bytes;
    const std::lock_guard lock(mutex_);
    usage_.overflowed += bytes;
    return buffer;
  }

  std::shared_ptr<Buffer> lend(Block block, std::size_t bytes) {
    Buffer* buffer = block.buffer.get();
    buffer->size = bytes;
    return {buffer, [free_list = shared_from_this(), block = std::move(block)](Buffer*) mutable {
              free_list->take_back(std::move(block));
            }};
  }

  void take_back(Block block) {
    block.idle_since = Clock::now();
    {
      const std::lock_guard lock(mutex_);
      idle_.push_front(std::move(block));
    }
    // Hundreds of cameras may be waiting, and waking them all would take longer than a frame does.
    returned_.notify_one();
  }

  const PoolOptions options_;
  std::size_t budget_ = options_.budget;  // Falls when less turns out to be there.
  mutable std::mutex mutex_;
  std::condition_variable returned_;
  std::list<Block> idle_;  // The most recently used first.
  std::map<std::size_t, Size> sizes_;
  std::size_t cameras_ = 0;
  PoolUsage usage_;
  std::once_flag warned_;
};

BufferPool::BufferPool(PoolOptions options) : free_list_(std::make_shared<FreeList>(options)) {}

std::shared_ptr<Buffer> BufferPool::acquire(std::size_t bytes) {
  std::shared_ptr<Buffer> buffer = free_list_->acquire(bytes);
  return_to_host(*buffer);
  return buffer;
}

std::shared_ptr<void> BufferPool::reserve(std::size_t bytes) {
  return free_list_->reserve(bytes);
}

void BufferPool::return_to_host(const Buffer& buffer) const {
  if (buffer.memory == Memory::managed) {
    driver::return_to_host(buffer, options().device_index);
  }
}

const PoolOptions& BufferPool::options() const {
  return free_list_->options();
}

PoolUsage BufferPool::usage() const {
  return free_list_->usage();
}

}  // namespace saccade::gpu
