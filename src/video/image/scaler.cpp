#include "video/image/scaler.h"

#include <fmt/core.h>

#include "base/error.h"

extern "C" {
#include <libswscale/swscale.h>
}

namespace saccade::video {
namespace {

const int* coefficients(ColorMatrix matrix) {
  switch (matrix) {
    case ColorMatrix::bt709:
      return sws_getCoefficients(SWS_CS_ITU709);
    case ColorMatrix::bt2020:
      return sws_getCoefficients(SWS_CS_BT2020);
    default:
      return sws_getCoefficients(SWS_CS_ITU601);
  }
}

}  // namespace

Scaler::Scaler(Quality quality) : flags_(SWS_BILINEAR), context_(nullptr, sws_freeContext) {
  if (quality == Quality::exact) {
    flags_ |= SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT;
  }
}

void Scaler::convert(const Layout& from, const Layout& to, ColorMatrix matrix, bool full_range) {
  context_.reset(sws_getCachedContext(context_.release(), from.width, from.height, from.format,
                                      to.width, to.height, to.format, flags_, nullptr, nullptr,
                                      nullptr));
  if (!context_) {
    const char* name = av_get_pix_fmt_name(from.format);
    throw Error(fmt::format("cannot convert a {}x{} picture in the pixel format {}", from.width,
                            from.height, name == nullptr ? "none" : name));
  }
  constexpr int unchanged = 1 << 16;
  const int range = full_range ? 1 : 0;
  sws_setColorspaceDetails(context_.get(), coefficients(matrix), range, coefficients(matrix), range,
                           0, unchanged, unchanged);
  check_libav(sws_scale(context_.get(), from.data.data(), from.pitch.data(), 0, from.height,
                        to.data.data(), to.pitch.data()),
              "convert a picture");
}

}  // namespace saccade::video
