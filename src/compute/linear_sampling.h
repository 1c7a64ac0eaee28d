#pragma once

#include <cmath>
#include <cstdint>

#include "compute/pixels.h"

// Bilinear resizing, for the CPU and for kernels alike.
//
// Detectors are trained and judged on pictures that were turned into 8-bit RGB with each chroma
// sample repeated, then resized bilinearly without antialiasing. This gives the same values, but
// converts only the pixels that the resize reads. It works in integers, so all devices agree.
namespace saccade {

constexpr int weight_bits = 11;

// The two stored pixels that a resized one lies between.
struct Taps {
  int first = 0;
  int second = 0;
  int weight = 0;  // Of the second.
};

SACCADE_HOST_DEVICE inline Taps find_taps(const AxisMap& axis, int index) {
  // cv::resize holds the position in a float, which decides how its weights round.
  constexpr float unit = 1.0F / static_cast<float>(std::int64_t{1} << position_bits);
  const float position = static_cast<float>(axis.origin + index * axis.step) * unit;
  const float whole = floorf(position);
  const auto first = static_cast<int>(whole);
  const auto weight = static_cast<int>(rintf((position - whole) * (1 << weight_bits)));
  const auto inside = [&](int pixel) {
    return pixel < 0 ? 0 : pixel > axis.last ? axis.last : pixel;
  };
  return {inside(first), inside(first + (weight != 0 ? 1 : 0)), weight};
}

// The result has weight_bits more bits after the point.
SACCADE_HOST_DEVICE inline Rgb blend(const Rgb& first, const Rgb& second, int weight) {
  const int rest = (1 << weight_bits) - weight;
  return {first.red * rest + second.red * weight, first.green * rest + second.green * weight,
          first.blue * rest + second.blue * weight};
}

// From two results of `blend` to levels. It drops bits just where cv::resize does, because a
// transformer's scores can move by more than 0.05 when pixels round another way.
SACCADE_HOST_DEVICE inline Rgb blend_rows(const Rgb& upper, const Rgb& lower, int weight) {
  const auto quarters = [](int value, int share) { return (value >> 4) * share >> 16; };
  const auto level = [&](int first, int second) {
    return (quarters(first, (1 << weight_bits) - weight) + quarters(second, weight) + 2) >> 2;
  };
  return {level(upper.red, lower.red), level(upper.green, lower.green),
          level(upper.blue, lower.blue)};
}

template <typename Sample>
SACCADE_HOST_DEVICE inline Rgb blend_row(const FrameSlot& slot, Taps columns, int y) {
  return blend(read_pixel<Sample>(slot, columns.first, y),
               read_pixel<Sample>(slot, columns.second, y), columns.weight);
}

// The levels of one pixel of the placed picture, from find_taps of its column and of its row.
template <typename Sample>
SACCADE_HOST_DEVICE inline Rgb resample(const FrameSlot& slot, Taps across, Taps down) {
  const bool transpose = slot.picture.orientation.transpose;
  const Taps columns = transpose ? down : across;
  const Taps rows = transpose ? across : down;
  if (columns.weight == 0 && rows.weight == 0) {
    return read_pixel<Sample>(slot, columns.first, rows.first);
  }
  return blend_rows(blend_row<Sample>(slot, columns, rows.first),
                    blend_row<Sample>(slot, columns, rows.second), rows.weight);
}

// The levels at any pixel of the input, padding included.
template <typename Sample>
SACCADE_HOST_DEVICE inline Rgb input_levels(const FrameSlot& slot, int padding, int x, int y) {
  return with_padding(slot, padding, x, y, [&](int column, int row) {
    return resample<Sample>(slot, find_taps(slot.across, column), find_taps(slot.down, row));
  });
}

}  // namespace saccade
