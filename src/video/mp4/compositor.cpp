#include "video/mp4/compositor.h"

#include <opencv2/core.hpp>

#include <algorithm>
#include <utility>

#include "base/timing/stage_timer.h"
#include "video/mp4/bgra_mat.h"

namespace saccade::video {
namespace {

// Where a picture goes on the canvas: as large as fits, and centred.
cv::Rect place(const Picture& picture, VideoSize canvas) {
  const VideoSize size = playable_size(picture.display_width, picture.display_height);
  const double scale = std::min(static_cast<double>(canvas.width) / size.width,
                                static_cast<double>(canvas.height) / size.height);
  const int width = std::clamp(cvRound(size.width * scale), 1, canvas.width);
  const int height = std::clamp(cvRound(size.height * scale), 1, canvas.height);
  return {(canvas.width - width) / 2, (canvas.height - height) / 2, width, height};
}

}  // namespace

Compositor::Compositor(const AnnotatorOptions& options, VideoSize size, std::string name)
    : options_(options),
      size_(size),
      row_{RowKind::sink, std::move(name)},
      converted_(make_frame(Mp4Writer::format, size.width, size.height)) {}

AVFrame& Compositor::compose(const Frame& frame, const Annotator::Overlay& overlay) {
  const Picture picture = on_host(frame);
  const StageTimer timer(options_.recorder.get(), row_, Stage::draw, 1);
  const cv::Rect area = place(picture, size_);
  AVFrame* image = &renderer_.render(picture, area.width, area.height);
  overlay(
      {image->data[0], image->width, image->height, static_cast<std::size_t>(image->linesize[0])});
  if (area.size() != cv::Size(size_.width, size_.height)) {
    if (!canvas_) {
      canvas_ = make_frame(AV_PIX_FMT_BGRA, size_.width, size_.height);
    }
    view(*canvas_).setTo(cv::Scalar(0, 0, 0, 0xff));
    view(*image).copyTo(view(*canvas_)(area));
    image = canvas_.get();
  }
  // The encoder may still hold the last picture.
  check_libav(av_frame_make_writable(converted_.get()), "allocate a picture");
  scaler_.convert(layout_of(*image), layout_of(*converted_), ColorMatrix::bt709, false);
  return *converted_;
}

Picture Compositor::on_host(const Frame& frame) {
  if (!frame.buffer || frame.buffer->memory != Memory::device) {
    return frame.picture;
  }
  if (!fetcher_) {
    fetcher_ = make_fetcher(options_.device.value_or(0),
                            {options_.transfer, options_.recorder, row_.name + " fetch"});
  }
  return fetcher_->fetch(frame);
}

}  // namespace saccade::video
