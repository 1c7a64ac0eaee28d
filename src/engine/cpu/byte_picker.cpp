#include "engine/cpu/byte_picker.h"

#include <algorithm>

#ifdef __x86_64__
#include <tmmintrin.h>
#endif

namespace saccade::engine::cpu {
namespace {

constexpr int window = BytePicker::slack;

#ifdef __x86_64__
[[gnu::target("ssse3")]] void shuffle_all(std::span<const BytePicker::Shuffle> shuffles,
                                          const std::uint8_t* from, std::uint8_t* to) {
  for (const BytePicker::Shuffle& shuffle : shuffles) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + shuffle.from));
    const __m128i order = _mm_loadu_si128(reinterpret_cast<const __m128i*>(shuffle.order.data()));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm_shuffle_epi8(bytes, order));
    to += shuffle.count;
  }
}
#endif

// The first offsets whose elements fit in a window together, both before and after the shuffle.
std::span<const int> take_window(std::span<const int> offsets, int element_bytes) {
  int lowest = offsets.front();
  int highest = lowest;
  int count = 1;
  for (; count < std::min<std::ptrdiff_t>(std::ssize(offsets), window / element_bytes); ++count) {
    lowest = std::min(lowest, offsets[count]);
    highest = std::max(highest, offsets[count]);
    if (highest - lowest > window - element_bytes) {
      break;
    }
  }
  return offsets.first(count);
}

}  // namespace

BytePicker::BytePicker(std::span<const int> offsets, int element_bytes) {
  const auto [lowest, highest] = std::ranges::minmax(offsets);
  const int last_window = highest - (window - element_bytes);
  has_whole_windows_ = last_window >= lowest;
  while (!offsets.empty()) {
    const std::span<const int> taken = take_window(offsets, element_bytes);
    Shuffle& shuffle = shuffles_.emplace_back();
    shuffle.from = std::min(std::ranges::min(taken), last_window);
    for (const int offset : taken) {
      for (int byte = 0; byte < element_bytes; ++byte) {
        shuffle.order[shuffle.count++] = static_cast<std::uint8_t>(offset - shuffle.from + byte);
      }
    }
    offsets = offsets.subspan(taken.size());
  }
}

void BytePicker::pick(const void* row, void* picked) const {
  const auto* from = static_cast<const std::uint8_t*>(row);
  auto* to = static_cast<std::uint8_t*>(picked);
#ifdef __x86_64__
  if (has_whole_windows_ && __builtin_cpu_supports("ssse3")) {
    shuffle_all(shuffles_, from, to);
    return;
  }
#endif
  for (const Shuffle& shuffle : shuffles_) {
    for (int byte = 0; byte < shuffle.count; ++byte) {
      *to++ = from[shuffle.from + shuffle.order[byte]];
    }
  }
}

}  // namespace saccade::engine::cpu
