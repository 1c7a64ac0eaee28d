#pragma once

#include <cstdint>

#include "compute/linear_sampling.h"

// Tells whether a picture has changed, for the CPU and for kernels alike.
//
// The picture, at the size at which the network sees it, is divided into small square cells. Their
// means average noise away, while one cell is enough to show a small object. It is all integers, so
// all devices agree.
namespace saccade {

constexpr int cell_side = 8;       // In pixels of the network's input.
constexpr int cell_tolerance = 8;  // In levels out of 255.

// The mean of each plane in 8 bits, with plane 0 in the lowest byte.
using Cell = std::uint32_t;

SACCADE_HOST_DEVICE constexpr int cells_along(int pixels) {
  return (pixels + cell_side - 1) / cell_side;
}

SACCADE_HOST_DEVICE inline int cell_count(const FrameSlot& slot) {
  return cells_along(slot.placement.width) * cells_along(slot.placement.height);
}

constexpr int most_cells(const InputFormat& format) {
  return cells_along(format.width) * cells_along(format.height);
}

// Takes one stored pixel for each of the input's. A cell that would pass the edge moves back.
template <typename Sample>
SACCADE_HOST_DEVICE inline Cell measure_cell_of(const FrameSlot& slot, int index) {
  const auto stored = [](const AxisMap& axis, int length, int cell) {
    const int end = (cell + 1) * cell_side < length ? (cell + 1) * cell_side : length;
    std::array<int, cell_side> pixels{};
    for (int step = 0; step < cell_side; ++step) {
      pixels[step] = find_taps(axis, end - step > 0 ? end - step - 1 : 0).first;
    }
    return pixels;
  };
  const Picture& picture = slot.picture;
  const int columns = cells_along(slot.placement.width);
  const auto across = stored(slot.across, slot.placement.width, index % columns);
  const auto down = stored(slot.down, slot.placement.height, index / columns);
  const auto xs = picture.orientation.transpose ? down : across;
  const auto ys = picture.orientation.transpose ? across : down;
  const auto mean = [&](const Plane& plane, int shift_x, int shift_y) {
    int sum = 0;
    for (const int y : ys) {
      for (const int x : xs) {
        sum += read_sample<Sample>(plane, x >> shift_x, y >> shift_y);
      }
    }
    return static_cast<Cell>(sum / (cell_side * cell_side) >> (picture.bit_depth - 8) & 0xFF);
  };
  return mean(picture.planes[0], 0, 0) |
         mean(picture.planes[1], picture.chroma_shift_x, picture.chroma_shift_y) << 8 |
         mean(picture.planes[2], picture.chroma_shift_x, picture.chroma_shift_y) << 16;
}

// Cells are numbered along the rows of the upright picture, up to cell_count.
SACCADE_HOST_DEVICE inline Cell measure_cell(const FrameSlot& slot, int index) {
  return slot.picture.bit_depth > 8 ? measure_cell_of<std::uint16_t>(slot, index)
                                    : measure_cell_of<std::uint8_t>(slot, index);
}

SACCADE_HOST_DEVICE inline bool cells_differ(Cell one, Cell other) {
  bool differ = false;
  for (int shift = 0; shift < 24; shift += 8) {
    const int change =
        static_cast<int>(one >> shift & 0xFF) - static_cast<int>(other >> shift & 0xFF);
    differ = differ || change > cell_tolerance || change < -cell_tolerance;
  }
  return differ;
}

}  // namespace saccade
