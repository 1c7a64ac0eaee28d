#include "video/mp4/annotator.h"

#include <algorithm>
#include <deque>
#include <future>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/timing/stage_timer.h"
#include "video/mp4/compositor.h"

namespace saccade::video {
namespace {

// Drawing is about a third of the work, and the encoder has threads of its own for the rest.
int count_compositors(const AnnotatorOptions& options) {
  constexpr int most = 6;
  return options.daemon ? 1 : std::clamp(options.cores / 2, 1, most);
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

  void write(const Frame& frame, Overlay overlay) override {
    naming_the_file([&] {
      if (finished_) {
        throw Error("the file is already closed");
      }
      if (!writer_) {
        start(playable_size(frame.picture.display_width, frame.picture.display_height));
        first_pts_ = frame.pts;
      }
      // Its source may be waiting for the frame's memory, so the job lets go of that as it ends.
      auto job = [&compositor = compositors_[written_++ % compositors_.size()], own = frame,
                  overlay = std::move(overlay)]() mutable -> AVFrame& {
        return compositor.compose(std::exchange(own, {}), std::exchange(overlay, nullptr));
      };
      const auto policy = compositors_.size() > 1 ? std::launch::async : std::launch::deferred;
      pending_.push_back({std::async(policy, std::move(job)), frame.pts - first_pts_});
      encode_all_but(compositors_.size() - 1);
    });
  }

  void finish() override {
    finished_ = true;
    naming_the_file([&] {
      encode_all_but(0);
      if (const std::unique_ptr<Mp4Writer> writer = std::move(writer_)) {
        const StageTimer timer(options_.recorder.get(), row_, Stage::encode);
        writer->finish();
      }
    });
  }

 private:
  struct Pending {
    std::future<AVFrame&> picture;
    double seconds = 0;
  };

  // After a fault the video ends with the frame before it.
  template <typename Work>
  void naming_the_file(const Work& work) {
    try {
      work();
    } catch (const std::exception& error) {
      pending_.clear();
      throw Error(fmt::format("{}: {}", options_.path.string(), error.what()));
    }
  }

  void start(VideoSize size) {
    // If this fails, creating the file gives the cause.
    std::error_code ignored;
    std::filesystem::create_directories(options_.path.parent_path(), ignored);
    const int count = count_compositors(options_);
    for (int number = 1; number <= count; ++number) {
      compositors_.emplace_back(options_, size,
                                count > 1 ? fmt::format("{} {}", row_.name, number) : row_.name);
    }
    writer_ = std::make_unique<Mp4Writer>(
        options_.path, size, options_.frame_rate, options_.daemon ? 1 : options_.cores,
        Mp4Writer::Container{options_.daemon ? mark_of_daemon : mark_of_files, options_.daemon});
  }

  void encode_all_but(std::size_t count) {
    for (; pending_.size() > count; pending_.pop_front()) {
      AVFrame& picture = pending_.front().picture.get();
      const StageTimer timer(options_.recorder.get(), row_, Stage::encode, 1);
      writer_->write(picture, pending_.front().seconds);
    }
  }

  const AnnotatorOptions options_;
  const Row row_{RowKind::sink, options_.path.string()};
  std::deque<Compositor> compositors_;
  std::deque<Pending> pending_;  // Oldest first. Destroying one waits for its compositor.
  std::unique_ptr<Mp4Writer> writer_;
  std::size_t written_ = 0;
  double first_pts_ = 0;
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
