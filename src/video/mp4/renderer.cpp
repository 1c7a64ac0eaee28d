#include "video/mp4/renderer.h"

#include <opencv2/core.hpp>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "video/mp4/bgra_mat.h"

namespace saccade::video {
namespace {

AVFrame& reshape(AvFrame& frame, AVPixelFormat format, int width, int height) {
  if (!frame || frame->format != format || frame->width != width || frame->height != height) {
    frame = make_frame(format, width, height);
  }
  return *frame;
}

AVPixelFormat planar_format(const Picture& picture) {
  if (picture.matrix == ColorMatrix::rgb) {
    return AV_PIX_FMT_GBRP;
  }
  for (const AVPixelFormat format : {AV_PIX_FMT_YUV420P, AV_PIX_FMT_YUV422P, AV_PIX_FMT_YUV444P,
                                     AV_PIX_FMT_YUV440P, AV_PIX_FMT_YUV411P, AV_PIX_FMT_YUV410P}) {
    const AVPixFmtDescriptor& descriptor = *av_pix_fmt_desc_get(format);
    if (descriptor.log2_chroma_w == picture.chroma_shift_x &&
        descriptor.log2_chroma_h == picture.chroma_shift_y) {
      return format;
    }
  }
  throw Error("the picture's chroma layout is unknown");
}

void gather_row(const std::uint8_t* from, int step, int depth, int count, std::uint8_t* to) {
  if (depth > 8) {
    const int shift = depth - 8;
    for (int column = 0; column < count; ++column, from += step) {
      const int sample = from[0] | from[1] << 8;
      to[column] = std::min((sample + (1 << (shift - 1))) >> shift, 255);
    }
  } else if (step == 1) {
    std::memcpy(to, from, count);
  } else {
    for (int column = 0; column < count; ++column, from += step) {
      to[column] = *from;
    }
  }
}

// Whatever the picture's depth and interleaving, into 8-bit planes.
void gather(const Picture& picture, AVFrame& planar) {
  const AVPixFmtDescriptor& format =
      *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(planar.format));
  for (std::size_t index = 0; index < picture.planes.size(); ++index) {
    const Plane& from = picture.planes[index];
    const int to = format.comp[index].plane;
    const int columns = AV_CEIL_RSHIFT(picture.width, index == 0 ? 0 : format.log2_chroma_w);
    const int rows = AV_CEIL_RSHIFT(picture.height, index == 0 ? 0 : format.log2_chroma_h);
    for (std::ptrdiff_t row = 0; row < rows; ++row) {
      gather_row(from.data + row * from.pitch, from.step, picture.bit_depth, columns,
                 planar.data[to] + row * planar.linesize[to]);
    }
  }
}

void mirror(AVFrame& frame, Orientation orientation) {
  if (orientation.flip_x) {
    cv::flip(view(frame), view(frame), 1);
  }
  if (orientation.flip_y) {
    cv::flip(view(frame), view(frame), 0);
  }
}

}  // namespace

AVFrame& Renderer::render(const Picture& picture, int width, int height) {
  AVFrame& planar = reshape(planar_, planar_format(picture), picture.width, picture.height);
  gather(picture, planar);
  const bool transpose = picture.orientation.transpose;
  AVFrame& scaled =
      reshape(scaled_, AV_PIX_FMT_BGRA, transpose ? height : width, transpose ? width : height);
  scaler_.convert(layout_of(planar), layout_of(scaled), picture.matrix, picture.full_range);
  AVFrame& upright = transpose ? reshape(transposed_, AV_PIX_FMT_BGRA, width, height) : scaled;
  if (transpose) {
    cv::transpose(view(scaled), view(upright));
  }
  mirror(upright, picture.orientation);
  return upright;
}

}  // namespace saccade::video
