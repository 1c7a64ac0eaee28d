#pragma once

#include <cstdint>

#include "compute/pixels.h"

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
    inverse_radius_ = inverse(static_cast<int>(radius >> stride_bits_));
    for (int tap = 0; tap < taps_; ++tap) {
      total_ += weight(tap);
    }
  }

  SACCADE_HOST_DEVICE int taps() const { return taps_; }
  SACCADE_HOST_DEVICE int pixel(int tap) const { return first_ + (tap << stride_bits_); }

  SACCADE_HOST_DEVICE int weight(int tap) const {
    const int offset = offset_ + tap * one;
    const int distance = times(offset < 0 ? -offset : offset, inverse_radius_);
    if (!bicubic_) {
      return one - distance;
    }
    const int square = times(distance, distance);
    return distance < one ? one - times(square, 5 * one - 3 * distance) / 2
                          : times(square, 5 * one - distance) / 2 - 4 * distance + 2 * one;
  }

  // The levels for sums of weighted levels.
  SACCADE_HOST_DEVICE Rgb mean(const Rgb& sums) const {
    return {mean(sums.red), mean(sums.green), mean(sums.blue)};
  }

 private:
  SACCADE_HOST_DEVICE static int times(int first, int second) {
    return static_cast<int>((std::int64_t{first} * second + one / 2) >> bits);
  }

  // To the nearest, by a division of 32 bits: a GPU's of 64 is far slower.
  SACCADE_HOST_DEVICE static int inverse(int number) {
    const auto divisor = static_cast<std::uint32_t>(number);
    return static_cast<int>((0xffffffffU - divisor / 2) / divisor) + 1;
  }

  SACCADE_HOST_DEVICE int mean(int sum) const {
    const int level = sum < 0 ? 0 : (sum + total_ / 2) / total_;
    return level > 255 ? 255 : level;
  }

  static constexpr int bits = 16;  // After the point, in a position, a distance and a weight.
  static constexpr int one = 1 << bits;
  // A filter with a larger radius skips pixels, which bounds both the work and the sums.
  static constexpr int widest = 16 * one;

  bool bicubic_;
  int stride_bits_ = 0;
  int first_ = 0;
  int taps_ = 0;
  int offset_ = 0;  // Of the first tap from the centre, in strides.
  int inverse_radius_ = 0;
  int total_ = 0;  // Of the weights.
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

// The levels at any pixel of the input, padding included.
template <typename Sample>
SACCADE_HOST_DEVICE inline Rgb pillow_levels(const FrameSlot& slot, const InputFormat& format,
                                             int x, int y) {
  return with_padding(slot, format.padding, x, y, [&](int column, int row) {
    return filter_pixel<Sample>(slot, Reach(slot.across, column, format.bicubic),
                                Reach(slot.down, row, format.bicubic));
  });
}

}  // namespace saccade
