#include "engine/cpu/floats.h"

#include <sys/mman.h>

#include <cstring>
#include <new>

namespace saccade::engine::cpu {

Floats::Floats(std::size_t count) {
  constexpr std::size_t line_bytes = 64;
  constexpr std::size_t huge_page_bytes = 2 << 20;
  const std::size_t bytes = count * sizeof(float) + line_bytes;
  const bool huge = bytes >= huge_page_bytes;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? huge_page_bytes : line_bytes, bytes) != 0) {
    throw std::bad_alloc();
  }
  memory_.reset(static_cast<float*>(memory));
  if (huge) {
    madvise(memory, bytes / huge_page_bytes * huge_page_bytes, MADV_HUGEPAGE);
  }
  // A page counts as free until it is written, and the next network would be promised it too.
  std::memset(memory, 0, bytes);
}

}  // namespace saccade::engine::cpu
