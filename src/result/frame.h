#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "result/picture.h"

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

// Where a frame lies among its source's packets.
struct StreamPosition {
  int stream = 0;    // Counts the source's connections, or a looping file's passes, from 0.
  double stamp = 0;  // Its presentation time in seconds, by that stream's own clock.
};

using WallTime = std::chrono::system_clock::time_point;

struct Frame {
  Picture picture;  // All its planes lie inside `buffer`.
  std::shared_ptr<const Buffer> buffer;
  std::int64_t index = 0;  // Counts the source's decoded frames from 0.
  double pts = 0;          // Seconds since the source's first frame. Never falls.
  std::chrono::steady_clock::time_point decoded_at;
  StreamPosition position;
  // For cameras: when the frame's packet left the demuxer, by both clocks. A recording may have a
  // `time` alone, which is when the frame was filmed.
  std::chrono::steady_clock::time_point arrived_at;
  std::optional<WallTime> time;
};

}  // namespace saccade
