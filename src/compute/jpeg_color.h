#pragma once

#include "compute/pixels.h"

// From a JPEG's planes to RGB, with the very values that libjpeg gives: chroma is enlarged
// smoothly, and every step rounds as it does there.
namespace saccade::jpeg {

struct Planes {
  std::array<std::uint8_t*, 3> data{};  // Y, Cb and Cr, with one pitch.
  int pitch = 0;
  int width = 0;
  int height = 0;
  int chroma_shift_x = 0;  // 0 or 1, as is the next.
  int chroma_shift_y = 0;
  bool is_grey = false;
};

// The chroma sample that is second nearest to that pixel, along a side that has half as many.
SACCADE_HOST_DEVICE inline int second_nearest(int pixel, int pixels) {
  const int sample = pixel / 2 + (pixel % 2 == 0 ? -1 : 1);
  return sample < 0 || 2 * sample >= pixels ? pixel / 2 : sample;
}

SACCADE_HOST_DEVICE inline int chroma_at(const Planes& planes, int index, int x, int y) {
  const Plane plane{planes.data[index], planes.pitch};
  const int column = x >> planes.chroma_shift_x;
  const int row = y >> planes.chroma_shift_y;
  // libjpeg repeats the samples of a picture that is only a few wide.
  if (planes.chroma_shift_x == 0 ? planes.chroma_shift_y == 0 : planes.width <= 4) {
    return read_sample<std::uint8_t>(plane, column, row);
  }
  const int other_row = planes.chroma_shift_y == 0 ? row : second_nearest(y, planes.height);
  const auto quarters = [&](int at) {
    return 3 * read_sample<std::uint8_t>(plane, at, row) +
           read_sample<std::uint8_t>(plane, at, other_row);
  };
  if (planes.chroma_shift_x == 0) {
    return (quarters(column) + 1 + y % 2) >> 2;
  }
  const int rounding = planes.chroma_shift_y == 0 ? 4 + 4 * (x % 2) : 8 - x % 2;
  return (3 * quarters(column) + quarters(second_nearest(x, planes.width)) + rounding) >> 4;
}

SACCADE_HOST_DEVICE inline Rgb color_at(const Planes& planes, int x, int y) {
  const int luma = read_sample<std::uint8_t>({planes.data[0], planes.pitch}, x, y);
  if (planes.is_grey) {
    return {luma, luma, luma};
  }
  const int cb = chroma_at(planes, 1, x, y) - 128;
  const int cr = chroma_at(planes, 2, x, y) - 128;
  // The gains have 16 bits after the point.
  const auto level = [luma](int chroma) {
    return to_level(((luma << 16) + chroma + (1 << 15)) * (1 << (color_bits - 16)));
  };
  return {level(91881 * cr), level(-22554 * cb - 46802 * cr), level(116130 * cb)};
}

}  // namespace saccade::jpeg
