#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "compute/operations.h"
#include "compute/placement.h"
#include "result/picture.h"

// From a decoded picture to a network's input, for the CPU and for kernels alike.
//
// Detectors are trained and judged on pictures that were turned into 8-bit RGB with each chroma
// sample repeated, then resized bilinearly without antialiasing. This gives the same values, but
// converts only the pixels that the resize reads. It works in integers, so all devices agree.
namespace saccade {

// A picture is resized to this size, or with Fit::middle to cover it, and the input is then cut
// from its middle at whole pixels.
struct CentreCrop {
  int width = 0;  // 0 when nothing is trimmed. Otherwise neither side is less than the input's.
  int height = 0;
  bool rounds_down = false;  // A margin of so many pixels and a half. Otherwise it goes to even.
};

// What a network wants to see.
struct InputFormat {
  int width = 0;
  int height = 0;
  Fit fit = Fit::stretch;
  bool blue_first = false;
  int padding = 0;  // The level, from 0 to 255, around a picture that does not fill the input.
  // Channel c holds level * scale[c] + offset[c].
  std::array<float, 3> scale{1, 1, 1};
  std::array<float, 3> offset{0, 0, 0};
  bool antialias = false;  // See compute/filtered_sampling.h.
  bool bicubic = false;    // With `antialias`.
  CentreCrop resized;
};

constexpr int position_bits = 32;
constexpr int weight_bits = 11;
constexpr int color_bits = 20;

// Pixel i of the placed picture lies at origin + i * step along one axis of the stored picture.
struct AxisMap {
  std::int64_t origin = 0;  // With position_bits bits after the point.
  std::int64_t step = 0;
  int last = 0;   // The last stored pixel that may be read.
  int first = 0;  // Only antialiasing reaches far enough to need it.
};

// From samples to levels, with color_bits bits after the point.
struct ColorTransform {
  int luma = 0;
  int red_from_v = 0;
  int green_from_u = 0;
  int green_from_v = 0;
  int blue_from_u = 0;
  int black = 0;
  int neutral_chroma = 0;
  int rounding = 0;
  int kept_bits = ~0;  // Of each product.
};

// One sample of a batch. A slot made with {} is empty: it costs little and has no detections.
struct FrameSlot {
  Picture picture;
  Placement placement;
  AxisMap across;  // Along the input's rows, which are stored columns if the picture is transposed.
  AxisMap down;
  ColorTransform color;
  // How many slots its request has: this one, and then its tiles. A tile says 0.
  int parts = 1;

  SACCADE_HOST_DEVICE bool empty() const { return placement.width == 0; }
};

// Reads no pixels, so the picture may be in device memory. A request's region is cut out at the
// nearest whole pixels and then stands for the whole picture, whose origin the placement keeps.
FrameSlot make_slot(const Picture& picture, const InputFormat& format,
                    const std::optional<Box>& region = std::nullopt);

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

// How much of the picture resampling reads, counting whole rows.
std::size_t sampled_bytes(const FrameSlot& slot);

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

// Sample is std::uint8_t, or std::uint16_t for a picture of more than 8 bits.
template <typename Sample>
SACCADE_HOST_DEVICE inline Rgb read_pixel(const FrameSlot& slot, int x, int y) {
  const Picture& picture = slot.picture;
  const ColorTransform& color = slot.color;
  const int chroma_x = x >> picture.chroma_shift_x;
  const int chroma_y = y >> picture.chroma_shift_y;
  const auto times = [&](int sample, int gain) { return sample * gain & color.kept_bits; };
  const int luma = times(read_sample<Sample>(picture.planes[0], x, y) - color.black, color.luma) +
                   color.rounding;
  const int u = read_sample<Sample>(picture.planes[1], chroma_x, chroma_y) - color.neutral_chroma;
  const int v = read_sample<Sample>(picture.planes[2], chroma_x, chroma_y) - color.neutral_chroma;
  if (picture.matrix == ColorMatrix::rgb) {
    return {to_level(luma), to_level(u * color.luma + color.rounding),
            to_level(v * color.luma + color.rounding)};
  }
  return {to_level(luma + times(v, color.red_from_v)),
          to_level(luma + times(u, color.green_from_u) + times(v, color.green_from_v)),
          to_level(luma + times(u, color.blue_from_u))};
}

// The result has weight_bits more bits after the point.
SACCADE_HOST_DEVICE inline Rgb blend(const Rgb& first, const Rgb& second, int weight) {
  const int rest = (1 << weight_bits) - weight;
  return {first.red * rest + second.red * weight, first.green * rest + second.green * weight,
          first.blue * rest + second.blue * weight};
}

// From two results of `blend` to a level. It drops bits just where cv::resize does, because a
// transformer's scores can move by more than 0.05 when pixels round another way.
SACCADE_HOST_DEVICE inline int blend_rows(int upper, int lower, int weight) {
  const auto quarters = [](int value, int share) { return (value >> 4) * share >> 16; };
  return (quarters(upper, (1 << weight_bits) - weight) + quarters(lower, weight) + 2) >> 2;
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
  const Rgb upper = blend_row<Sample>(slot, columns, rows.first);
  const Rgb lower = blend_row<Sample>(slot, columns, rows.second);
  return {blend_rows(upper.red, lower.red, rows.weight),
          blend_rows(upper.green, lower.green, rows.weight),
          blend_rows(upper.blue, lower.blue, rows.weight)};
}

// The levels at any pixel of the input, padding included.
template <typename Sample>
SACCADE_HOST_DEVICE inline Rgb input_levels(const FrameSlot& slot, int padding, int x, int y) {
  const int column = x - slot.placement.left;
  const int row = y - slot.placement.top;
  if (column < 0 || column >= slot.placement.width || row < 0 || row >= slot.placement.height) {
    return {padding, padding, padding};
  }
  return resample<Sample>(slot, find_taps(slot.across, column), find_taps(slot.down, row));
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
