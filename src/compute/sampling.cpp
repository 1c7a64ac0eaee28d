#include "compute/sampling.h"

#include <algorithm>
#include <cmath>

#include "compute/area_sampling.h"
#include "compute/linear_sampling.h"

namespace saccade {
namespace {

// A run of the upright picture's pixels along one axis.
struct Extent {
  int start = 0;
  int length = 0;
  int whole = 0;      // The picture's length.
  int displayed = 0;  // Its own length, as displayed.
  double used = 1;    // The share of it that goes into the input,
  double margin = 0;  // and the share that comes before that.
};

// At least one pixel, wherever the edges are.
Extent cut(const Extent& all, float from, float to) {
  const double scale = static_cast<double>(all.whole) / all.displayed;
  const auto nearest = [&](double edge, int least, int most) {
    return static_cast<int>(std::fmin(std::fmax(std::nearbyint(edge * scale), least), most));
  };
  const int start = nearest(from, 0, all.whole - 1);
  const int length = nearest(to, start + 1, all.whole) - start;
  return {start, length, all.whole, std::max(static_cast<int>(std::lround(length / scale)), 1)};
}

void keep_middle(Extent& across, Extent& down, const InputFormat& format) {
  const double excess =
      static_cast<double>(across.displayed) / down.displayed * format.height / format.width;
  across.used = std::min(1 / excess, 1.0);
  down.used = std::min(excess, 1.0);
  across.margin = (1 - across.used) / 2;
  down.margin = (1 - down.used) / 2;
}

// In whole pixels of the resized picture, as torchvision and transformers work it out.
void crop_centre(Extent& across, Extent& down, const InputFormat& format) {
  std::int64_t width = format.resized.width;
  std::int64_t height = format.resized.height;
  if (format.fit == Fit::middle) {
    width =
        std::max(width, std::int64_t{format.resized.height} * across.displayed / down.displayed);
    height =
        std::max(height, std::int64_t{format.resized.width} * down.displayed / across.displayed);
  }
  const auto trim = [&](Extent& extent, double resized, int kept) {
    const double margin = (resized - kept) / 2;
    extent.used = kept / resized;
    extent.margin =
        (format.resized.rounds_down ? std::floor(margin) : std::nearbyint(margin)) / resized;
  };
  trim(across, static_cast<double>(width), format.width);
  trim(down, static_cast<double>(height), format.height);
}

// The two pictures' outer edges meet, so pixels' centres lie half a pixel in.
AxisMap map_axis(const Extent& extent, int placed_length, bool flip) {
  constexpr std::int64_t one = std::int64_t{1} << position_bits;
  const std::int64_t length = extent.length * one;
  const std::int64_t used = std::llround(static_cast<double>(length) * extent.used);
  const std::int64_t margin = std::llround(static_cast<double>(length) * extent.margin);
  AxisMap axis{.step = used / placed_length};
  axis.origin = extent.start * one + margin + (axis.step - one) / 2;
  axis.first = flip ? extent.whole - extent.start - extent.length : extent.start;
  axis.last = axis.first + extent.length - 1;
  if (flip) {
    axis.origin = (extent.whole - 1) * one - axis.origin;
    axis.step = -axis.step;
  }
  return axis;
}

struct LumaWeights {
  double red;
  double blue;
};

LumaWeights luma_weights(ColorMatrix matrix) {
  switch (matrix) {
    case ColorMatrix::bt709:
      return {0.2126, 0.0722};
    case ColorMatrix::bt2020:
      return {0.2627, 0.0593};
    default:
      return {0.299, 0.114};
  }
}

ColorTransform color_transform(const Picture& picture) {
  const bool is_rgb = picture.matrix == ColorMatrix::rgb;
  const bool full_range = picture.full_range || is_rgb;
  const int unit = 1 << (picture.bit_depth - 8);
  const double largest = 256.0 * unit - 1;
  const double luma_gain = 255 / (full_range ? largest : 219.0 * unit);
  const double chroma_gain = 255 / (full_range ? largest : 224.0 * unit);
  const int black = full_range ? 0 : 16 * unit;

  const auto [red, blue] = luma_weights(picture.matrix);
  const double green = 1 - red - blue;
  const double red_from_v = 2 * (1 - red) * chroma_gain;
  const double blue_from_u = 2 * (1 - blue) * chroma_gain;
  // Ordinary video gets the very levels that FFmpeg, and so OpenCV, gives it on x86: gains have 13
  // bits after the point, and each product is rounded down.
  const bool as_ffmpeg = picture.bit_depth == 8 && !full_range;
  const int gain_bits = as_ffmpeg ? 13 : color_bits;
  const auto to_fixed = [&](double gain) {
    return static_cast<int>(std::lround(std::ldexp(gain, gain_bits))) << (color_bits - gain_bits);
  };
  return {.luma = to_fixed(luma_gain),
          .red_from_v = to_fixed(red_from_v),
          .green_from_u = to_fixed(-blue_from_u * blue / green),
          .green_from_v = to_fixed(-red_from_v * red / green),
          .blue_from_u = to_fixed(blue_from_u),
          .black = black,
          .neutral_chroma = is_rgb ? 0 : 128 * unit,
          .rounding = as_ffmpeg ? 0 : to_fixed(0.5),
          .kept_bits = as_ffmpeg ? -(1 << color_bits) : ~0};
}

// The first and the last stored pixel that one of the placed picture reads along an axis.
std::pair<int, int> stored_run(const FrameSlot& slot, const AxisMap& axis, int index) {
  if (slot.by_area) {
    const Footprint footprint(axis, index);
    return {footprint.first(0), footprint.last(0)};
  }
  const Taps taps = find_taps(axis, index);
  return {taps.first, taps.second};
}

}  // namespace

FrameSlot make_slot(const Picture& picture, const InputFormat& format,
                    const std::optional<Box>& region) {
  const Orientation& orientation = picture.orientation;
  const int upright_width = orientation.transpose ? picture.height : picture.width;
  const int upright_height = orientation.transpose ? picture.width : picture.height;
  Extent across{0, upright_width, upright_width, picture.display_width};
  Extent down{0, upright_height, upright_height, picture.display_height};
  if (region) {
    across = cut(across, region->left, region->right);
    down = cut(down, region->top, region->bottom);
  }
  if (format.resized.width > 0) {
    crop_centre(across, down, format);
  } else if (format.fit == Fit::middle) {
    keep_middle(across, down, format);
  }
  Placement placement =
      place(format.fit, across.displayed, down.displayed, format.width, format.height);
  placement.shown_across = static_cast<float>(across.used);
  placement.shown_down = static_cast<float>(down.used);
  placement.frame_width = picture.display_width;
  placement.frame_height = picture.display_height;
  placement.origin_x =
      static_cast<float>(1.0 * across.start * picture.display_width / across.whole);
  placement.origin_y = static_cast<float>(1.0 * down.start * picture.display_height / down.whole);
  FrameSlot slot{.picture = picture,
                 .placement = placement,
                 .across = map_axis(across, placement.width, orientation.flip_x),
                 .down = map_axis(down, placement.height, orientation.flip_y),
                 .color = color_transform(picture)};
  const std::int64_t step = std::max(std::abs(slot.across.step), std::abs(slot.down.step));
  slot.by_area = std::ldexp(static_cast<double>(step), -position_bits) > format.area_above;
  return slot;
}

std::size_t sampled_bytes(const FrameSlot& slot) {
  const Picture& picture = slot.picture;
  const bool transpose = picture.orientation.transpose;
  const AxisMap& axis = transpose ? slot.across : slot.down;
  const int count = transpose ? slot.placement.width : slot.placement.height;
  const auto plane_bytes = [&](int shift_x, int shift_y) {
    std::size_t rows = 0;
    int highest = -1;
    for (int index = 0; index < count; ++index) {
      const auto [first, last] = stored_run(slot, axis, axis.step > 0 ? index : count - 1 - index);
      rows += std::max((last >> shift_y) - std::max((first >> shift_y) - 1, highest), 0);
      highest = std::max(highest, last >> shift_y);
    }
    return rows * (((picture.width - 1) >> shift_x) + 1) * (picture.bit_depth > 8 ? 2 : 1);
  };
  return plane_bytes(0, 0) + 2 * plane_bytes(picture.chroma_shift_x, picture.chroma_shift_y);
}

}  // namespace saccade
