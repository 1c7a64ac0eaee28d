#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/picture.h"

struct CUevent_st;

namespace saccade {

// Mapped memory is pinned memory that kernels read and write where it lies.
enum class Memory { pageable, pinned, managed, mapped, device };

// One block from a gpu::BufferPool, to which it returns when the last reference goes.
struct Buffer {
  std::uint8_t* data = nullptr;
  std::size_t size = 0;  // As asked for.
  Memory memory = Memory::pageable;
  // Device memory only. The writer records it after writing; a reader's stream waits for it.
  CUevent_st* written = nullptr;
};

struct Frame {
  Picture picture;  // All its planes lie inside `buffer`.
  std::shared_ptr<const Buffer> buffer;
  std::int64_t index = 0;  // Counts the source's decoded frames from 0.
  double pts = 0;          // Seconds since the source's first frame. Never falls.
  std::chrono::steady_clock::time_point decoded_at;
};

}  // namespace saccade
