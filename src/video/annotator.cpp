#include "video/annotator.h"

#include <opencv2/imgproc.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/stage_timer.h"
#include "video/fetcher.h"
#include "video/mp4_writer.h"
#include "video/renderer.h"

namespace saccade::video {
namespace {

constexpr int font = cv::FONT_HERSHEY_SIMPLEX;

// All light enough for black text.
cv::Scalar class_colour(int class_id) {
  constexpr std::array<unsigned, 10> palette{0x3ddc84, 0xffb300, 0x40c4ff, 0xff80ab, 0xeeff41,
                                             0xb388ff, 0x64ffda, 0xff8a65, 0x8c9eff, 0xe0e0e0};
  const unsigned rgb = palette[static_cast<unsigned>(class_id) % palette.size()];
  return cv::Scalar(rgb & 0xff, rgb >> 8 & 0xff, rgb >> 16, 0xff);
}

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

cv::Rect scale_box(const Box& box, const Picture& picture, cv::Size size) {
  const double across = static_cast<double>(size.width) / picture.display_width;
  const double down = static_cast<double>(size.height) / picture.display_height;
  return {cv::Point(cvRound(box.left * across), cvRound(box.top * down)),
          cv::Point(cvRound(box.right * across), cvRound(box.bottom * down))};
}

// Above the box where there is room, and never off the picture's side.
void draw_label(cv::Mat& image, const cv::Rect& box, const std::string& text,
                const cv::Scalar& colour) {
  const double scale = std::max(0.4, std::max(image.cols, image.rows) / 2200.0);
  const int weight = std::max(1, cvRound(scale * 1.6));
  const int margin = cvRound(scale * 6);
  int descent = 0;
  const cv::Size letters = cv::getTextSize(text, font, scale, weight, &descent);
  const cv::Size size(letters.width + 2 * margin, letters.height + descent + margin);
  const cv::Point corner(std::max(0, std::min(box.x, image.cols - size.width)),
                         box.y >= size.height ? box.y - size.height : box.y);
  cv::rectangle(image, cv::Rect(corner, size), colour, cv::FILLED);
  cv::putText(image, text, corner + cv::Point(margin, margin + letters.height), font, scale,
              cv::Scalar(0, 0, 0, 0xff), weight, cv::LINE_AA);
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

  void set_labels(std::vector<std::string> labels) override { options_.labels = std::move(labels); }

  void write(const Frame& frame, std::span<const Detection> detections, Traits traits) override {
    naming_the_file([&] {
      if (finished_) {
        throw Error("the file is already closed");
      }
      const Picture picture = on_host(frame);
      if (!writer_) {
        start(video_size(picture));
      }
      AVFrame& image = compose(picture, detections, traits);
      const StageTimer timer(options_.recorder.get(), row_, Stage::encode, 1);
      writer_->write(layout_of(image), frame.pts);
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
      fetcher_ = make_fetcher(options_.device ? options_.device->index : 0,
                              {options_.transfer, options_.recorder, row_.name + " fetch"});
    }
    return fetcher_->fetch(frame);
  }

  AVFrame& compose(const Picture& picture, std::span<const Detection> detections, Traits traits) {
    const StageTimer timer(options_.recorder.get(), row_, Stage::draw, 1);
    const cv::Rect area = place(picture, size_);
    AVFrame& image = renderer_.render(picture, area.width, area.height);
    draw(view(image), picture, detections, traits);
    return area.size() == size_ ? image : letterbox(image, area);
  }

  // The labels come last, and the first detection's last of all, so that no line crosses them.
  void draw(cv::Mat image, const Picture& picture, std::span<const Detection> detections,
            Traits traits) const {
    const int weight = std::max(2, std::max(image.cols, image.rows) / 640);
    for (const Detection& detection : detections) {
      cv::rectangle(image, scale_box(detection.box, picture, image.size()),
                    class_colour(detection.class_id), weight);
    }
    for (std::size_t index = detections.size(); index-- > 0;) {
      const Detection& detection = detections[index];
      draw_label(image, scale_box(detection.box, picture, image.size()),
                 caption(detection) + (index < traits.size() ? caption(traits[index]) : ""),
                 class_colour(detection.class_id));
    }
  }

  std::string caption(const Detection& detection) const {
    const auto index = static_cast<std::size_t>(detection.class_id);
    const std::string name = index < options_.labels.size() ? options_.labels[index]
                                                            : std::to_string(detection.class_id);
    return fmt::format("{} {:.2f}", name, detection.score);
  }

  static std::string caption(std::span<const Trait> traits) {
    std::string text;
    for (const Trait& trait : traits) {
      text += " | " + trait.label;
    }
    return text;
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
