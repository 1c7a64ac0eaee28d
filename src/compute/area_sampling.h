#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "compute/pixels.h"

// Shrinking by area, for the CPU and for kernels alike. Each plane is averaged over the rectangle
// that a pixel covers, and the means are converted to RGB. The sums are exact integers, so all
// devices agree, in whichever order they add.
namespace saccade {

constexpr int share_bits = 8;

// The stored pixels under one resized pixel along one axis, and their shares of it, which add up to
// 1 << share_bits. It is at least a pixel long, so an axis that grows is interpolated linearly.
class alignas(16) Footprint {
 public:
  Footprint() = default;

  SACCADE_HOST_DEVICE Footprint(const AxisMap& axis, int index) {
    const std::int64_t centre = (axis.origin + index * axis.step) >> (position_bits - bits);
    const std::int64_t step = (axis.step < 0 ? -axis.step : axis.step) >> (position_bits - bits);
    const std::int64_t length = step < one ? std::int64_t{one} : step;
    const std::int64_t begin = centre + (one - length) / 2;
    const auto inside = [&](std::int64_t position) {
      const auto pixel = static_cast<int>(position >> bits);
      return pixel < axis.first ? axis.first : pixel > axis.last ? axis.last : pixel;
    };
    // A sliver of a pixel would have no share, and is not worth reading.
    const std::int64_t sliver = length >> (share_bits + 1);
    first_ = inside(begin + sliver);
    last_ = inside(begin + length - sliver);
    gain_ = static_cast<int>(0xffffffffU / static_cast<std::uint32_t>(length >> share_bits));
    start_ = static_cast<int>((std::int64_t{first_} * one - begin) * gain_ >> bits) + one / 2;
  }

  // These count the samples of a plane that has one for each 1 << shift pixels.
  SACCADE_HOST_DEVICE int first(int shift) const { return first_ >> shift; }
  SACCADE_HOST_DEVICE int last(int shift) const { return last_ >> shift; }

  // The shares of all up to this one, which is not before the first.
  SACCADE_HOST_DEVICE int share_through(int sample, int shift) const {
    if (sample >= last(shift)) {
      return whole;
    }
    const int share = (start_ + (((sample + 1) << shift) - first_) * gain_) >> bits;
    return share < whole ? share : whole;
  }

  // Calls visit(sample, share) for each, in order.
  template <typename Visit>
  SACCADE_HOST_DEVICE void for_each(int shift, Visit visit) const {
    int given = 0;
    for (int sample = first(shift); sample <= last(shift); ++sample) {
      const int so_far = share_through(sample, shift);
      visit(sample, static_cast<std::uint32_t>(so_far - given));
      given = so_far;
    }
  }

 private:
  static constexpr int bits = 16;  // After the point, in a position and in the last two members.
  static constexpr int one = 1 << bits;
  static constexpr int whole = 1 << share_bits;

  // With no initial values, so that it can lie in a GPU's shared memory.
  int first_;
  int last_;
  int gain_;   // The share of a whole pixel.
  int start_;  // The share before the first pixel's edge, which is negative, and a half to round.
};

// From a sum of samples, each times its shares along both axes.
SACCADE_HOST_DEVICE inline int mean_sample(std::uint32_t sum) {
  return static_cast<int>((sum + (1U << (2 * share_bits - 1))) >> (2 * share_bits));
}

SACCADE_HOST_DEVICE inline int shift_across(const Picture& picture, int plane) {
  return plane == 0 ? 0 : picture.chroma_shift_x;
}

SACCADE_HOST_DEVICE inline int shift_down(const Picture& picture, int plane) {
  return plane == 0 ? 0 : picture.chroma_shift_y;
}

// The levels of one pixel of the placed picture.
template <typename Sample>
SACCADE_HOST_DEVICE inline Rgb filter_pixel(const FrameSlot& slot, const Footprint& across,
                                            const Footprint& down) {
  const Picture& picture = slot.picture;
  const Footprint columns = picture.orientation.transpose ? down : across;
  const Footprint rows = picture.orientation.transpose ? across : down;
  const auto mean = [&](int plane) {
    std::uint32_t sum = 0;
    rows.for_each(shift_down(picture, plane), [&](int y, std::uint32_t row_share) {
      columns.for_each(shift_across(picture, plane), [&](int x, std::uint32_t share) {
        sum += row_share * share * read_sample<Sample>(picture.planes[plane], x, y);
      });
    });
    return mean_sample(sum);
  };
  return to_rgb(slot.color, picture.matrix, mean(0), mean(1), mean(2));
}

// The quick way to those levels adds whole rows of memory together first, whatever planes they
// hold, and then the few sums under each pixel. Such a sum has twice the bits of a sample.
template <typename Sample>
using ColumnSum = std::conditional_t<sizeof(Sample) == 1, std::uint16_t, std::uint32_t>;

// An array that is a view of another, such as its transpose, may have whole rows between pixels.
SACCADE_HOST_DEVICE inline bool has_dense_rows(const Picture& picture) {
  constexpr int widest_pixel = 8;
  bool dense = true;
  for (const Plane& plane : picture.planes) {
    dense = dense && plane.step >= -widest_pixel && plane.step <= widest_pixel;
  }
  return dense;
}

// Which plane's rows of memory hold this one's samples too: the first that it is interleaved with.
SACCADE_HOST_DEVICE inline int row_owner(const Picture& picture, int plane) {
  const auto together = [&](int first, int second) {
    const Plane& one = picture.planes[first];
    const Plane& other = picture.planes[second];
    const std::ptrdiff_t gap = other.data - one.data;
    return gap > -one.step && gap < one.step && other.step == one.step && other.pitch == one.pitch;
  };
  const bool is_packed = picture.chroma_shift_x == 0 && picture.chroma_shift_y == 0 &&
                         together(0, 1) && together(0, 2);
  return plane == 0 || is_packed ? 0 : plane == 1 || together(1, 2) ? 1 : 2;
}

// Bytes of a picture's first row.
struct RowBytes {
  const std::uint8_t* begin = nullptr;
  int count = 0;
};

// Those that hold some columns of a plane, and of the others whose row_owner it is.
template <typename Sample>
SACCADE_HOST_DEVICE inline RowBytes find_row_bytes(const Picture& picture, int owner,
                                                   int first_column, int last_column) {
  const Plane& own = picture.planes[owner];
  const std::uint8_t* lowest = own.data;
  const std::uint8_t* highest = own.data;
  for (int plane = 1; plane < 3; ++plane) {
    if (row_owner(picture, plane) == owner) {
      const std::uint8_t* data = picture.planes[plane].data;
      lowest = data < lowest ? data : lowest;
      highest = data > highest ? data : highest;
    }
  }
  const int first = (first_column >> shift_across(picture, owner)) * own.step;
  const int last = (last_column >> shift_across(picture, owner)) * own.step;
  const int length = last < first ? first - last : last - first;
  return {lowest + (last < first ? last : first),
          static_cast<int>(highest - lowest) + int{sizeof(Sample)} + length};
}

}  // namespace saccade
