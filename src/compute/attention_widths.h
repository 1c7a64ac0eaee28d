#pragma once

#include <array>

namespace saccade {

// Of one head.
struct AttentionWidths {
  int key = 0;
  int value = 0;

  friend bool operator==(const AttentionWidths&, const AttentionWidths&) = default;
};

// Those that have a fused kernel.
constexpr std::array<AttentionWidths, 3> attention_widths{{{32, 32}, {32, 64}, {64, 64}}};

}  // namespace saccade
