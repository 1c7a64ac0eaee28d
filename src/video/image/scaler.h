#pragma once

#include <memory>

#include "video/libav/describe.h"

struct SwsContext;

namespace saccade::video {

// Converts between RGB and any other format and size, with swscale.
class Scaler {
 public:
  enum class Quality { quick, exact };

  explicit Scaler(Quality quality);

  // The matrix and range are those of the side that is not RGB. swscale works in whole vectors, so
  // both sides need aligned, padded rows.
  void convert(const Layout& from, const Layout& to, ColorMatrix matrix, bool full_range);

 private:
  int flags_;
  std::unique_ptr<SwsContext, void (*)(SwsContext*)> context_;
};

}  // namespace saccade::video
