#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace saccade::engine::cpu {

// Gathers elements from the same places of many rows. Those that lie within 16 bytes of each other
// take one shuffle, which is several times quicker than a load for each, or a gather instruction.
class BytePicker {
 public:
  // `pick` may write this many bytes past the last element.
  static constexpr int slack = 16;

  // Each offset is that of an element's first byte. There is at least one.
  BytePicker(std::span<const int> offsets, int element_bytes);

  // Reads nothing below the lowest element, or above the highest.
  void pick(const void* row, void* picked) const;

  struct Shuffle {
    std::array<std::uint8_t, slack> order{};
    int from = 0;
    int count = 0;
  };

 private:
  std::vector<Shuffle> shuffles_;
  bool has_whole_windows_ = false;
};

}  // namespace saccade::engine::cpu
