#pragma once

#include "result/picture.h"
#include "video/image/scaler.h"
#include "video/libav/libav.h"

namespace saccade::video {

// Turns pictures in host memory into what a viewer sees: upright BGRA.
class Renderer {
 public:
  // Stretches the picture to that size. The result is valid until the next call, and may be drawn
  // on.
  AVFrame& render(const Picture& picture, int width, int height);

 private:
  Scaler scaler_{Scaler::Quality::quick};
  AvFrame planar_;
  AvFrame scaled_;
  AvFrame transposed_;
};

}  // namespace saccade::video
