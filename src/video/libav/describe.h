#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "result/picture.h"
#include "video/libav/libav.h"
#include "video/libav/video_stream.h"

// From libav's description of a frame to ours.
namespace saccade::video {

// Where a picture's samples lie, in libav's terms.
struct Layout {
  AVPixelFormat format = AV_PIX_FMT_NONE;
  int width = 0;
  int height = 0;
  std::array<std::uint8_t*, 4> data{};
  std::array<int, 4> pitch{};
};

Layout layout_of(const AVFrame& frame);

// Nothing for a code that EXIF does not have.
std::optional<Orientation> orientation_of_exif(std::size_t code);

// The nearest quarter turn and reflection to a 3x3 display matrix.
Orientation orientation_of(const std::int32_t* matrix);

ColorMatrix color_matrix_of(const AVFrame& frame);
bool has_full_range(const AVFrame& frame);

// Whether a Picture can point at samples in this format as they are.
bool is_describable(AVPixelFormat format, AVColorRange range);

// The samples are those of `layout`, which must be describable. Colour, aspect and orientation come
// from the frame and its stream. Of an interlaced frame it gives one field, shown at the whole
// size.
Picture describe(const Layout& layout, const AVFrame& frame, const VideoStream& stream);

}  // namespace saccade::video
