#pragma once

#include <cstddef>
#include <cstdint>

#include "video/libav/describe.h"

namespace saccade::video {

// The geometry of taking a picture out of an NVDEC surface with a single 2D copy. A surface's
// planes lie one below another and share a pitch.
class SurfaceCopy {
 public:
  // The frame is not yet cropped. `plane_rows` is the coded height rounded up to an even number,
  // which is where NVDEC starts the second plane. libav's own pointer ignores that rounding.
  SurfaceCopy(const AVFrame& frame, AVPixelFormat format, int plane_rows);

  std::size_t row_bytes() const { return row_bytes_; }
  std::size_t rows() const { return rows_; }
  std::size_t pitch() const { return layout_.pitch[0]; }  // Of the copy.
  std::size_t bytes() const { return pitch() * rows_; }

  // The visible picture, in a copy at that address.
  Layout layout_at(std::uint8_t* copy) const;

 private:
  Layout layout_;
  std::array<std::size_t, 4> offsets_{};
  std::size_t row_bytes_ = 0;
  std::size_t rows_ = 0;
};

}  // namespace saccade::video
