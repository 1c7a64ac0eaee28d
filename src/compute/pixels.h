#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "compute/sampling.h"

// From a picture's samples to 8-bit RGB, and from that to a network's numbers, for the CPU and for
// kernels alike.
namespace saccade {

constexpr int color_bits = 20;

struct Rgb {
  int red = 0;
  int green = 0;
  int blue = 0;

  friend bool operator==(const Rgb&, const Rgb&) = default;
};

template <typename Sample>
SACCADE_HOST_DEVICE inline int read_sample(const Plane& plane, int x, int y) {
  const std::uint8_t* row = plane.data + static_cast<std::ptrdiff_t>(y) * plane.pitch;
  const auto* sample = reinterpret_cast<const Sample*>(row + x * plane.step);
#ifdef __CUDA_ARCH__
  return __ldg(sample);
#else
  return *sample;
#endif
}

SACCADE_HOST_DEVICE inline int to_level(int value) {
  const int level = value >> color_bits;
  const int positive = level < 0 ? 0 : level;
  return positive > 255 ? 255 : positive;
}

// From one sample of each plane.
SACCADE_HOST_DEVICE inline Rgb to_rgb(const ColorTransform& color, ColorMatrix matrix, int first,
                                      int second, int third) {
  const auto times = [&](int sample, int gain) { return sample * gain & color.kept_bits; };
  const int luma = times(first - color.black, color.luma) + color.rounding;
  const int u = second - color.neutral_chroma;
  const int v = third - color.neutral_chroma;
  if (matrix == ColorMatrix::rgb) {
    return {to_level(luma), to_level(u * color.luma + color.rounding),
            to_level(v * color.luma + color.rounding)};
  }
  return {to_level(luma + times(v, color.red_from_v)),
          to_level(luma + times(u, color.green_from_u) + times(v, color.green_from_v)),
          to_level(luma + times(u, color.blue_from_u))};
}

// Sample is std::uint8_t, or std::uint16_t for a picture of more than 8 bits.
template <typename Sample>
SACCADE_HOST_DEVICE inline Rgb read_pixel(const FrameSlot& slot, int x, int y) {
  const Picture& picture = slot.picture;
  const int chroma_x = x >> picture.chroma_shift_x;
  const int chroma_y = y >> picture.chroma_shift_y;
  return to_rgb(slot.color, picture.matrix, read_sample<Sample>(picture.planes[0], x, y),
                read_sample<Sample>(picture.planes[1], chroma_x, chroma_y),
                read_sample<Sample>(picture.planes[2], chroma_x, chroma_y));
}

// The padding, or else levels(column, row) of the placed picture's pixel at that place of the
// input.
template <typename Levels>
SACCADE_HOST_DEVICE inline Rgb with_padding(const FrameSlot& slot, int padding, int x, int y,
                                            Levels levels) {
  const int column = x - slot.placement.left;
  const int row = y - slot.placement.top;
  if (column < 0 || column >= slot.placement.width || row < 0 || row >= slot.placement.height) {
    return {padding, padding, padding};
  }
  return levels(column, row);
}

// The input's three channels for those levels.
SACCADE_HOST_DEVICE inline std::array<float, 3> normalize(const InputFormat& format,
                                                          const Rgb& levels) {
  const int first = format.blue_first ? levels.blue : levels.red;
  const int last = format.blue_first ? levels.red : levels.blue;
  return {static_cast<float>(first) * format.scale[0] + format.offset[0],
          static_cast<float>(levels.green) * format.scale[1] + format.offset[1],
          static_cast<float>(last) * format.scale[2] + format.offset[2]};
}

}  // namespace saccade
