#include "video/decode/surface.h"

namespace saccade::video {
namespace {

constexpr std::size_t pitch_alignment = 128;

}  // namespace

SurfaceCopy::SurfaceCopy(const AVFrame& frame, AVPixelFormat format, int plane_rows) {
  const AVPixFmtDescriptor& descriptor = *av_pix_fmt_desc_get(format);
  const int left = static_cast<int>(frame.crop_left);
  const int top = static_cast<int>(frame.crop_top);
  const int right = frame.width - static_cast<int>(frame.crop_right);
  const int bottom = frame.height - static_cast<int>(frame.crop_bottom);
  const int whole_chroma_columns = FFALIGN(right, 1 << descriptor.log2_chroma_w);
  row_bytes_ = static_cast<std::size_t>(whole_chroma_columns) * descriptor.comp[0].step;
  const std::size_t copy_pitch = FFALIGN(row_bytes_, pitch_alignment);

  layout_ = {format, right - left, bottom - top};
  std::size_t first_row = 0;
  for (int plane = 0; plane < av_pix_fmt_count_planes(format); ++plane) {
    const int shift_x = plane == 0 ? 0 : descriptor.log2_chroma_w;
    const int shift_y = plane == 0 ? 0 : descriptor.log2_chroma_h;
    layout_.pitch[plane] = static_cast<int>(copy_pitch);
    offsets_[plane] = (first_row + (top >> shift_y)) * copy_pitch +
                      (left >> shift_x) * descriptor.comp[plane].step;
    rows_ = first_row + AV_CEIL_RSHIFT(bottom, shift_y);
    first_row += plane_rows >> shift_y;
  }
}

Layout SurfaceCopy::layout_at(std::uint8_t* copy) const {
  Layout layout = layout_;
  for (int plane = 0; plane < av_pix_fmt_count_planes(layout.format); ++plane) {
    layout.data[plane] = copy + offsets_[plane];
  }
  return layout;
}

}  // namespace saccade::video
