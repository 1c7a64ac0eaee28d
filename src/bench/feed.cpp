#include "bench/feed.h"

#include <utility>

#include "base/error.h"

namespace saccade::bench {
namespace {

using pipeline::Clock;

constexpr auto interrupt_check = std::chrono::milliseconds(20);

}  // namespace

class Feed::Reader final : public video::Reader {
 public:
  Reader(Feed& feed, video::ReaderOptions options, std::int64_t max_frames)
      : feed_(feed),
        options_(std::move(options)),
        max_frames_(max_frames),
        reader_(feed.open_reader_(options_)),
        frame_rate_(reader_->frame_rate()) {}

  std::optional<Frame> next() override {
    std::optional<Frame> frame = decode();
    if (frame && !std::exchange(started_, true)) {
      feed_.wait_for_the_others(options_.interrupted);
      frame->decoded_at = Clock::now();
    }
    return frame;
  }

  std::optional<double> progress() const override { return std::nullopt; }
  double frame_rate() const override { return frame_rate_; }

 private:
  std::optional<Frame> decode() try {
    while (!options_.interrupted()) {
      if (max_frames_ == 0 || in_pass_ < max_frames_) {
        if (std::optional<Frame> frame = reader_->next()) {
          ++in_pass_;
          return frame;
        }
      }
      if (!options_.interrupted()) {
        reopen();
      }
    }
    return std::nullopt;
  } catch (const Error& error) {
    if (!options_.interrupted()) {
      feed_.fail(options_.url, error.what());
    }
    return std::nullopt;
  }

  void reopen() {
    if (std::exchange(in_pass_, 0) == 0) {
      throw Error("it gives no frame");
    }
    reader_.reset();
    reader_ = feed_.open_reader_(options_);
    ++feed_.reopened_;
  }

  Feed& feed_;
  video::ReaderOptions options_;
  std::int64_t max_frames_;
  std::unique_ptr<video::Reader> reader_;
  double frame_rate_;
  bool started_ = false;
  std::int64_t in_pass_ = 0;
};

Feed::Feed(pipeline::ReaderFactory open_reader, std::size_t sources)
    : open_reader_(std::move(open_reader)), sources_(sources) {}

std::unique_ptr<video::Reader> Feed::open(const video::ReaderOptions& options,
                                          std::int64_t max_frames) {
  return std::make_unique<Reader>(*this, options, max_frames);
}

std::optional<TimePoint> Feed::started_at() const {
  const std::lock_guard lock(mutex_);
  return started_at_;
}

std::optional<std::string> Feed::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Feed::fail(const std::string& url, const std::string& cause) {
  const std::lock_guard lock(mutex_);
  if (!failure_) {
    failure_ = url + ": " + cause;
  }
}

void Feed::wait_for_the_others(const std::function<bool()>& interrupted) {
  std::unique_lock lock(mutex_);
  if (++arrived_ == sources_) {
    started_at_ = Clock::now();
    started_.notify_all();
  }
  while (!started_at_ && !interrupted()) {
    started_.wait_for(lock, interrupt_check);
  }
}

}  // namespace saccade::bench
