#pragma once

#include <cstddef>
#include <cstdint>

namespace saccade {

// Borrowed pixels to draw on: upright and square, with a byte each for blue, green, red and alpha.
struct BgraView {
  std::uint8_t* data = nullptr;
  int width = 0;
  int height = 0;
  std::size_t pitch = 0;  // Bytes from one row to the next.
};

}  // namespace saccade
