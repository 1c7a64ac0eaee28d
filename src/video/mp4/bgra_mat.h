#pragma once

#include <opencv2/core.hpp>

#include "video/libav/libav.h"

namespace saccade::video {

// A BGRA frame's own pixels, for OpenCV.
inline cv::Mat view(AVFrame& frame) {
  return {frame.height, frame.width, CV_8UC4, frame.data[0],
          static_cast<std::size_t>(frame.linesize[0])};
}

}  // namespace saccade::video
