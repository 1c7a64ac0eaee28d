#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "compute/operations.h"
#include "compute/placement.h"
#include "result/picture.h"

// What a network wants to see, and where its input's pixels lie in a decoded picture. The filters
// that work them out are in linear_sampling.h, area_sampling.h and filtered_sampling.h.
namespace saccade {

// A picture is resized to this size, or with Fit::middle to cover it, and the input is then cut
// from its middle at whole pixels.
struct CentreCrop {
  int width = 0;  // 0 when nothing is trimmed. Otherwise neither side is less than the input's.
  int height = 0;
  bool rounds_down = false;  // A margin of so many pixels and a half. Otherwise it goes to even.
};

constexpr float never_area = std::numeric_limits<float>::max();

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
  // A picture that shrinks by more than this factor, along either axis, is averaged by area.
  float area_above = never_area;
};

constexpr int position_bits = 32;

// Pixel i of the placed picture lies at origin + i * step along one axis of the stored picture.
struct AxisMap {
  std::int64_t origin = 0;  // With position_bits bits after the point.
  std::int64_t step = 0;
  int last = 0;   // The last stored pixel that may be read.
  int first = 0;  // The first, which bilinear resizing ignores.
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
  bool by_area = false;

  SACCADE_HOST_DEVICE bool empty() const { return placement.width == 0; }
};

// Reads no pixels, so the picture may be in device memory. A request's region is cut out at the
// nearest whole pixels and then stands for the whole picture, whose origin the placement keeps.
FrameSlot make_slot(const Picture& picture, const InputFormat& format,
                    const std::optional<Box>& region = std::nullopt);

// How much of the picture resampling reads, counting whole rows.
std::size_t sampled_bytes(const FrameSlot& slot);

}  // namespace saccade
