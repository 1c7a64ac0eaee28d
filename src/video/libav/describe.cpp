#include "video/libav/describe.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

#include "video/libav/libav_versions.h"

namespace saccade::video {
namespace {

// Beyond this a pixel aspect is a fault in the file.
constexpr double widest_pixel = 16;

bool is_grey(const AVPixFmtDescriptor& format) {
  return format.nb_components < 3;
}

bool is_whole_sample(const AVComponentDescriptor& component) {
  if (component.depth == 8) {
    return component.shift == 0;
  }
  return component.depth > 8 && component.depth <= 16 && component.offset % 2 == 0 &&
         (component.shift == 0 || component.shift + component.depth == 16);
}

bool has_codec(const VideoStream& stream, std::initializer_list<AVCodecID> codecs) {
  return stream.parameters != nullptr &&
         std::ranges::count(codecs, stream.parameters->codec_id) > 0;
}

bool has_two_fields(const AVFrame& frame, const VideoStream& stream) {
  if (stream.is_picture_file) {
    return false;
  }
  // HEVC flags a picture that is one field, and PNG one that is stored coarsely first.
  return is_flagged_interlaced(frame)
             ? !has_codec(stream, {AV_CODEC_ID_HEVC, AV_CODEC_ID_PNG, AV_CODEC_ID_APNG})
             : stream.interlaced;
}

// The fields were filmed at different times, so together they comb whatever moves. Chroma rows
// alternate between them too.
void keep_top_field(Picture& picture) {
  picture.height = (picture.height + 1) / 2;
  for (Plane& plane : picture.planes) {
    plane.pitch *= 2;
  }
}

double pixel_aspect(const AVFrame& frame, const VideoStream& stream) {
  // Printers and scanners write densities that photo tools do not stretch a picture by.
  if (stream.is_picture_file || has_codec(stream, {AV_CODEC_ID_APNG, AV_CODEC_ID_GIF})) {
    return 1;
  }
  for (const AVRational aspect : {stream.pixel_aspect, frame.sample_aspect_ratio}) {
    if (aspect.den > 0 && av_q2d(aspect) >= 1 / widest_pixel && av_q2d(aspect) <= widest_pixel) {
      return av_q2d(aspect);
    }
  }
  return 1;
}

Orientation frame_orientation(const AVFrame& frame, const VideoStream& stream) {
  const AVFrameSideData* own = av_frame_get_side_data(&frame, AV_FRAME_DATA_DISPLAYMATRIX);
  if (own == nullptr || own->size < display_matrix_bytes) {
    return stream.orientation;
  }
  return orientation_of(reinterpret_cast<const std::int32_t*>(own->data));
}

}  // namespace

Layout layout_of(const AVFrame& frame) {
  Layout layout{static_cast<AVPixelFormat>(frame.format), frame.width, frame.height};
  std::copy_n(frame.data, layout.data.size(), layout.data.begin());
  std::copy_n(frame.linesize, layout.pitch.size(), layout.pitch.begin());
  return layout;
}

std::optional<Orientation> orientation_of_exif(std::size_t code) {
  constexpr std::array<Orientation, 8> orientations{{
      {},
      {.flip_x = true},
      {.flip_x = true, .flip_y = true},
      {.flip_y = true},
      {.transpose = true},
      {.transpose = true, .flip_x = true},
      {.transpose = true, .flip_x = true, .flip_y = true},
      {.transpose = true, .flip_y = true},
  }};
  if (code < 1 || code > orientations.size()) {
    return std::nullopt;
  }
  return orientations[code - 1];
}

Orientation orientation_of(const std::int32_t* matrix) {
  // The stored point (x, y) is shown at (a x + c y, b x + d y).
  const double a = matrix[0];
  const double b = matrix[1];
  const double c = matrix[3];
  const double d = matrix[4];
  if (std::abs(a) + std::abs(d) >= std::abs(b) + std::abs(c)) {
    return {.transpose = false, .flip_x = a < 0, .flip_y = d < 0};
  }
  return {.transpose = true, .flip_x = c < 0, .flip_y = b < 0};
}

ColorMatrix color_matrix_of(const AVFrame& frame) {
  switch (frame.colorspace) {
    case AVCOL_SPC_BT709:
    case AVCOL_SPC_SMPTE240M:
      return ColorMatrix::bt709;
    case AVCOL_SPC_BT2020_NCL:
    case AVCOL_SPC_BT2020_CL:
      return ColorMatrix::bt2020;
    default:
      return ColorMatrix::bt601;  // What FFmpeg and OpenCV assume, at any size.
  }
}

bool has_full_range(const AVFrame& frame) {
  const char* name = av_get_pix_fmt_name(static_cast<AVPixelFormat>(frame.format));
  return frame.color_range == AVCOL_RANGE_JPEG ||
         (name != nullptr && std::string_view(name).starts_with("yuvj"));
}

bool is_describable(AVPixelFormat format, AVColorRange range) {
  constexpr std::uint64_t awkward = AV_PIX_FMT_FLAG_BE | AV_PIX_FMT_FLAG_PAL |
                                    AV_PIX_FMT_FLAG_BITSTREAM | AV_PIX_FMT_FLAG_HWACCEL |
                                    AV_PIX_FMT_FLAG_BAYER | AV_PIX_FMT_FLAG_FLOAT;
  const AVPixFmtDescriptor* descriptor = av_pix_fmt_desc_get(format);
  if (descriptor == nullptr || (descriptor->flags & awkward) != 0 ||
      format == AV_PIX_FMT_UYYVYY411 || format == AV_PIX_FMT_XYZ12LE) {
    return false;
  }
  const AVComponentDescriptor& first = descriptor->comp[0];
  if (is_grey(*descriptor)) {
    // Grey passes as RGB with one plane in all three places, and RGB always has the full range.
    return range != AVCOL_RANGE_MPEG && is_whole_sample(first);
  }
  return std::all_of(descriptor->comp, descriptor->comp + 3, [&](const auto& component) {
    return is_whole_sample(component) && component.depth == first.depth &&
           component.shift == first.shift;
  });
}

Picture describe(const Layout& layout, const AVFrame& frame, const VideoStream& stream) {
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(layout.format);
  Picture picture;
  for (std::size_t index = 0; index < picture.planes.size(); ++index) {
    const AVComponentDescriptor& component = format.comp[is_grey(format) ? 0 : index];
    picture.planes[index] = {.data = layout.data[component.plane] + component.offset,
                             .pitch = layout.pitch[component.plane],
                             .step = component.step};
  }
  picture.width = layout.width;
  picture.height = layout.height;
  picture.chroma_shift_x = format.log2_chroma_w;
  picture.chroma_shift_y = format.log2_chroma_h;
  picture.bit_depth = format.comp[0].depth + format.comp[0].shift;

  const bool rgb = is_grey(format) || (format.flags & AV_PIX_FMT_FLAG_RGB) != 0;
  picture.matrix = rgb ? ColorMatrix::rgb : color_matrix_of(frame);
  picture.full_range = rgb || has_full_range(frame);

  picture.orientation = frame_orientation(frame, stream);
  picture.display_width =
      std::max(1, static_cast<int>(std::lround(layout.width * pixel_aspect(frame, stream))));
  picture.display_height = layout.height;
  if (picture.orientation.transpose) {
    std::swap(picture.display_width, picture.display_height);
  }
  if (has_two_fields(frame, stream)) {
    keep_top_field(picture);
  }
  return picture;
}

}  // namespace saccade::video
