#pragma once

#include <cstdint>

#include "compute/pixels.h"

// One pixel of a smaller picture, for the CPU and for kernels alike. It works in integers, so all
// devices agree.
namespace saccade::kernels {

// The stored pixels that one of `count` pixels covers along an axis. Lengths are in units of
// 1/count of a stored pixel, so that the whole cover has the length `stored`.
struct Cover {
  SACCADE_HOST_DEVICE Cover(int index, int count, int stored, bool flip)
      : unit(count), begin((flip ? count - 1 - index : index) * stored), end(begin + stored) {}

  SACCADE_HOST_DEVICE int first() const { return begin / unit; }
  SACCADE_HOST_DEVICE int last() const { return (end - 1) / unit; }
  SACCADE_HOST_DEVICE unsigned share(int pixel) const {
    const int low = pixel * unit;
    const int high = low + unit;
    return (high < end ? high : end) - (low > begin ? low : begin);
  }

  int unit;
  int begin;
  int end;
};

// The mean colour under pixel (x, y) of the slot's placement, as BGRA with blue in the low byte.
// Neither picture may have a side above 32768.
template <typename Sample>
SACCADE_HOST_DEVICE inline std::uint32_t area_average(const FrameSlot& slot, int x, int y) {
  const Picture& picture = slot.picture;
  const bool transpose = picture.orientation.transpose;
  const Cover across(x, slot.placement.width, transpose ? picture.height : picture.width,
                     picture.orientation.flip_x);
  const Cover down(y, slot.placement.height, transpose ? picture.width : picture.height,
                   picture.orientation.flip_y);
  const Cover columns = transpose ? down : across;
  const Cover rows = transpose ? across : down;

  std::uint64_t red = 0;
  std::uint64_t green = 0;
  std::uint64_t blue = 0;
  for (int row = rows.first(), last_row = rows.last(); row <= last_row; ++row) {
    for (int column = columns.first(), last = columns.last(); column <= last; ++column) {
      const Rgb levels = read_pixel<Sample>(slot, column, row);
      const std::uint64_t share = rows.share(row) * columns.share(column);
      red += share * levels.red;
      green += share * levels.green;
      blue += share * levels.blue;
    }
  }
  const std::uint64_t area = static_cast<std::uint64_t>(picture.width) * picture.height;
  const auto mean = [&](std::uint64_t sum) {
    return static_cast<std::uint32_t>((sum + area / 2) / area);
  };
  return mean(blue) | mean(green) << 8 | mean(red) << 16 | 0xff000000U;
}

}  // namespace saccade::kernels
