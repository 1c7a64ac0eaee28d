#include "video/mp4/annotator.h"

#include <opencv2/core.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/timing/stage_timer.h"
#include "video/image/fetcher.h"
#include "video/mp4/mp4_writer.h"
#include "video/mp4/renderer.h"

namespace saccade::video {
namespace {

cv::Size video_size(const Picture& picture) {
  const VideoSize size = playable_size(picture.display_width, picture.display_height);
  return {size.width, size.height};
}

// Where a picture goes on the canvas: as large as fits, and centred.
cv::Rect place(const Picture& picture, cv::Size canvas) {
  const cv::Size size = video_size(picture);
  const double scale = std::min(static_cast<double>(canvas.width) / size.width,
                                static_cast<double>(canvas.height) / size.height);
  const int width = std::clamp(cvRound(size.width * scale), 1, canvas.width);
  const int height = std::clamp(cvRound(size.height * scale), 1, canvas.height);
  return {(canvas.width - width) / 2, (canvas.height - height) / 2, width, height};
}

cv::Mat view(AVFrame& frame) {
  return {frame.height, frame.width, CV_8UC4, frame.data[0],
          static_cast<std::size_t>(frame.linesize[0])};
}

class Mp4Annotator final : public Annotator {
 public:
  explicit Mp4Annotator(AnnotatorOptions options) : options_(std::move(options)) {}

  ~Mp4Annotator() override {
    try {
      finish();
    } catch (const std::exception& error) {
      log::debug("{}", error.what());
    }
  }

  void write(const Frame& frame, const Overlay& overlay) override {
    naming_the_file([&] {
      if (finished_) {
        throw Error("the file is already closed");
      }
      const Picture picture = on_host(frame);
      if (!writer_) {
        start(video_size(picture));
        first_pts_ = frame.pts;
      }
      AVFrame& image = compose(picture, overlay);
      const StageTimer timer(options_.recorder.get(), row_, Stage::encode, 1);
      writer_->write(layout_of(image), frame.pts - first_pts_);
    });
  }

  void finish() override {
    finished_ = true;
    if (const std::unique_ptr<Mp4Writer> writer = std::move(writer_)) {
      const StageTimer timer(options_.recorder.get(), row_, Stage::encode);
      naming_the_file([&] { writer->finish(); });
    }
  }

 private:
  template <typename Work>
  void naming_the_file(const Work& work) const {
    try {
      work();
    } catch (const std::exception& error) {
      throw Error(fmt::format("{}: {}", options_.path.string(), error.what()));
    }
  }

  void start(cv::Size size) {
    // If this fails, creating the file gives the cause.
    std::error_code ignored;
    std::filesystem::create_directories(options_.path.parent_path(), ignored);
    writer_ = std::make_unique<Mp4Writer>(
        options_.path, size.width, size.height, options_.frame_rate,
        Mp4Writer::Container{options_.daemon ? mark_of_daemon : mark_of_files, options_.daemon});
    size_ = size;
  }

  Picture on_host(const Frame& frame) {
    if (!frame.buffer || frame.buffer->memory != Memory::device) {
      return frame.picture;
    }
    if (!fetcher_) {
      fetcher_ = make_fetcher(options_.device.value_or(0),
                              {options_.transfer, options_.recorder, row_.name + " fetch"});
    }
    return fetcher_->fetch(frame);
  }

  AVFrame& compose(const Picture& picture, const Overlay& overlay) {
    const StageTimer timer(options_.recorder.get(), row_, Stage::draw, 1);
    const cv::Rect area = place(picture, size_);
    AVFrame& image = renderer_.render(picture, area.width, area.height);
    overlay(
        {image.data[0], image.width, image.height, static_cast<std::size_t>(image.linesize[0])});
    return area.size() == size_ ? image : letterbox(image, area);
  }

  AVFrame& letterbox(AVFrame& image, const cv::Rect& area) {
    if (!canvas_) {
      canvas_ = make_frame(AV_PIX_FMT_BGRA, size_.width, size_.height);
    }
    view(*canvas_).setTo(cv::Scalar(0, 0, 0, 0xff));
    view(image).copyTo(view(*canvas_)(area));
    return *canvas_;
  }

  AnnotatorOptions options_;
  Row row_{RowKind::sink, options_.path.string()};
  std::unique_ptr<Fetcher> fetcher_;
  Renderer renderer_;
  std::unique_ptr<Mp4Writer> writer_;
  cv::Size size_;
  double first_pts_ = 0;
  AvFrame canvas_;
  bool finished_ = false;
};

}  // namespace

std::unique_ptr<Annotator> make_annotator(AnnotatorOptions options) {
  return std::make_unique<Mp4Annotator>(std::move(options));
}

std::optional<std::string> annotation_problem() {
  if (find_h264_encoder() == nullptr) {
    return "this FFmpeg has no H.264 encoder; install one that was built with libx264 or "
           "libopenh264";
  }
  return std::nullopt;
}

}  // namespace saccade::video
