#pragma once

#include <cstdint>

#include "compute/sampling.h"

// Resizing with antialiasing, for the CPU and for kernels alike. Classifiers are trained on crops
// that Pillow has resized, and these are its bilinear and bicubic filters, which widen as the
// picture shrinks and are cut off at the crop's edges. It works in integers, so all devices agree.
namespace saccade {

// The stored pixels under one resized pixel's filter, along one axis.
class Reach {
 public:
  SACCADE_HOST_DEVICE Reach(const AxisMap& axis, int index, bool bicubic) : bicubic_(bicubic) {
    const std::int64_t centre = (axis.origin + index * axis.step) >> (position_bits - bits);
    const std::int64_t step = (axis.step < 0 ? -axis.step : axis.step) >> (position_bits - bits);
    const std::int64_t radius = step < one ? std::int64_t{one} : step;
    const std::int64_t support = bicubic ? 2 * radius : radius;
    const auto inside = [&](std::int64_t pixel) {
      return static_cast<int>(pixel < axis.first  ? axis.first
                              : pixel > axis.last ? axis.last
                                                  : pixel);
    };
    while (radius >> stride_bits_ > widest) {
      ++stride_bits_;
    }
    first_ = inside(((centre - support) >> bits) + 1);
    taps_ = ((inside((centre + support - 1) >> bits) - first_) >> stride_bits_) + 1;
    offset_ = static_cast<int>((std::int64_t{first_} * one - centre) >> stride_bits_);
    inverse_radius_ = 0xffffffffU / static_cast<std::uint32_t>(radius >> stride_bits_);
    int total = 0;
    for (int tap = 0; tap < taps_; ++tap) {
      total += weight(tap);
    }
    inverse_total_ = static_cast<int>(0xffffffffU / static_cast<std::uint32_t>(total)) + 1;
  }

  SACCADE_HOST_DEVICE int taps() const { return taps_; }
  SACCADE_HOST_DEVICE int pixel(int tap) const { return first_ + (tap << stride_bits_); }

  SACCADE_HOST_DEVICE int weight(int tap) const {
    const int offset = offset_ + tap * one;
    const auto quarter = static_cast<std::uint32_t>(offset < 0 ? -offset : offset) >> 2;
    const auto distance = static_cast<int>(quarter * inverse_radius_ >> (30 - unit_bits));
    if (!bicubic_) {
      return unit - distance;
    }
    const int square = distance * distance >> unit_bits;
    const auto cube = static_cast<int>(std::int64_t{square} * distance >> unit_bits);
    return distance < unit ? (3 * cube - 5 * square) / 2 + unit
                           : (5 * square - cube) / 2 - 4 * distance + 2 * unit;
  }

  // The levels for sums of weighted levels.
  SACCADE_HOST_DEVICE Rgb mean(const Rgb& sums) const {
    return {mean(sums.red), mean(sums.green), mean(sums.blue)};
  }

 private:
  SACCADE_HOST_DEVICE int mean(int sum) const {
    const auto level =
        static_cast<int>((std::int64_t{sum} * inverse_total_ + (std::int64_t{1} << 31)) >> 32);
    return level < 0 ? 0 : level > 255 ? 255 : level;
  }

  static constexpr int bits = 16;  // After the point, in a position.
  static constexpr int one = 1 << bits;
  static constexpr int unit_bits = 14;  // The same, in a weight and in a distance in radii.
  static constexpr int unit = 1 << unit_bits;
  // A filter with a larger radius skips pixels, which bounds both the work and the sums.
  static constexpr int widest = 16 * one;

  bool bicubic_;
  int stride_bits_ = 0;
  int first_ = 0;
  int taps_ = 0;
  int offset_ = 0;  // Of the first tap from the centre, in strides.
  std::uint32_t inverse_radius_ = 0;
  int inverse_total_ = 0;  // Of the weights, with 32 bits after the point.
};

SACCADE_HOST_DEVICE inline void add_weighted(Rgb& sum, const Rgb& levels, int weight) {
  sum = {sum.red + weight * levels.red, sum.green + weight * levels.green,
         sum.blue + weight * levels.blue};
}

// Along each row and then down, with whole levels after each, as Pillow has.
template <typename Sample>
SACCADE_HOST_DEVICE inline Rgb filter_pixel(const FrameSlot& slot, const Reach& across,
                                            const Reach& down) {
  const bool transpose = slot.picture.orientation.transpose;
  Rgb sum;
  for (int row = 0; row < down.taps(); ++row) {
    const int y = down.pixel(row);
    Rgb along;
    for (int column = 0; column < across.taps(); ++column) {
      const int x = across.pixel(column);
      add_weighted(along, read_pixel<Sample>(slot, transpose ? y : x, transpose ? x : y),
                   across.weight(column));
    }
    add_weighted(sum, across.mean(along), down.weight(row));
  }
  return down.mean(sum);
}

// The levels at any pixel of the input, padding included. `Antialias` is the format's, chosen
// outside the loops over pixels.
template <typename Sample, bool Antialias>
SACCADE_HOST_DEVICE inline Rgb sample_levels(const FrameSlot& slot, const InputFormat& format,
                                             int x, int y) {
  if constexpr (Antialias) {
    const int column = x - slot.placement.left;
    const int row = y - slot.placement.top;
    if (column < 0 || column >= slot.placement.width || row < 0 || row >= slot.placement.height) {
      return {format.padding, format.padding, format.padding};
    }
    return filter_pixel<Sample>(slot, Reach(slot.across, column, format.bicubic),
                                Reach(slot.down, row, format.bicubic));
  } else {
    return input_levels<Sample>(slot, format.padding, x, y);
  }
}

}  // namespace saccade
