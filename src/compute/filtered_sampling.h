#pragma once

#include <cstdint>

#include "compute/sampling.h"

// Resizing with antialiasing, for the CPU and for kernels alike. Classifiers are trained on crops
// that Pillow has resized, and this is its bilinear filter: a triangle that widens as the picture
// shrinks, cut off at the crop's edges. It works in integers, so all devices agree.
namespace saccade {

// The stored pixels under one resized pixel's triangle, along one axis.
struct Reach {
  static constexpr int bits = 16;  // After the point, in `centre` and `radius`.
  static constexpr std::int64_t one = std::int64_t{1} << bits;
  // A wider triangle skips pixels, which bounds both the work and the sums.
  static constexpr std::int64_t widest = 16 * one;

  SACCADE_HOST_DEVICE Reach(const AxisMap& axis, int index)
      : centre((axis.origin + index * axis.step) >> (position_bits - bits)),
        radius((axis.step < 0 ? -axis.step : axis.step) >> (position_bits - bits)) {
    if (radius < one) {
      radius = one;
    }
    const auto inside = [&](std::int64_t pixel) {
      return static_cast<int>(pixel < axis.first  ? axis.first
                              : pixel > axis.last ? axis.last
                                                  : pixel);
    };
    first = inside(((centre - radius) >> bits) + 1);
    last = inside((centre + radius - 1) >> bits);
    while (radius >> stride_bits > widest) {
      ++stride_bits;
    }
  }

  SACCADE_HOST_DEVICE int stride() const { return 1 << stride_bits; }

  // From 1 to 2^14 + 1.
  SACCADE_HOST_DEVICE int weight(int pixel) const {
    const std::int64_t offset = pixel * one - centre;
    return static_cast<int>((radius - (offset < 0 ? -offset : offset)) >> (6 + stride_bits)) + 1;
  }

  std::int64_t centre;
  std::int64_t radius;
  int first = 0;
  int last = 0;
  int stride_bits = 0;
};

template <typename Sample>
SACCADE_HOST_DEVICE inline Rgb filter_pixel(const FrameSlot& slot, const Reach& columns,
                                            const Reach& rows) {
  std::int64_t red = 0;
  std::int64_t green = 0;
  std::int64_t blue = 0;
  std::int64_t total = 0;
  for (int y = rows.first; y <= rows.last; y += rows.stride()) {
    const std::int64_t row_weight = rows.weight(y);
    for (int x = columns.first; x <= columns.last; x += columns.stride()) {
      const std::int64_t weight = row_weight * columns.weight(x);
      const Rgb levels = read_pixel<Sample>(slot, x, y);
      red += weight * levels.red;
      green += weight * levels.green;
      blue += weight * levels.blue;
      total += weight;
    }
  }
  const auto mean = [&](std::int64_t sum) { return static_cast<int>((sum + total / 2) / total); };
  return {mean(red), mean(green), mean(blue)};
}

// As input_levels, for a format that asks for antialiasing.
template <typename Sample>
SACCADE_HOST_DEVICE inline Rgb filtered_levels(const FrameSlot& slot, int padding, int x, int y) {
  const int column = x - slot.placement.left;
  const int row = y - slot.placement.top;
  if (column < 0 || column >= slot.placement.width || row < 0 || row >= slot.placement.height) {
    return {padding, padding, padding};
  }
  const Reach across(slot.across, column);
  const Reach down(slot.down, row);
  const bool transpose = slot.picture.orientation.transpose;
  return filter_pixel<Sample>(slot, transpose ? down : across, transpose ? across : down);
}

// Whichever of the two the format asks for. It is chosen outside the loops over pixels.
template <typename Sample, bool Antialias>
SACCADE_HOST_DEVICE inline Rgb sample_levels(const FrameSlot& slot, int padding, int x, int y) {
  if constexpr (Antialias) {
    return filtered_levels<Sample>(slot, padding, x, y);
  } else {
    return input_levels<Sample>(slot, padding, x, y);
  }
}

}  // namespace saccade
