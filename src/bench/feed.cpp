#include "bench/feed.h"

#include <utility>

#include "base/error.h"

namespace saccade::bench {
namespace {

using pipeline::Clock;

constexpr auto interrupt_check = std::chrono::milliseconds(20);

}  // namespace

EndlessReader::EndlessReader(pipeline::ReaderFactory open_reader, video::ReaderOptions options,
                             std::int64_t max_frames, std::atomic<std::int64_t>* reopened)
    : open_reader_(std::move(open_reader)),
      options_(std::move(options)),
      max_frames_(max_frames),
      reopened_(reopened),
      reader_(open_reader_(options_)),
      frame_rate_(reader_->frame_rate()) {}

std::optional<Frame> EndlessReader::next() {
  while (!interrupted()) {
    if (!reader_) {
      reader_ = open_reader_(options_);
      if (reopened_ != nullptr) {
        ++*reopened_;
      }
    }
    if (max_frames_ == 0 || in_pass_ < max_frames_) {
      if (std::optional<Frame> frame = reader_->next()) {
        ++in_pass_;
        return frame;
      }
    }
    reader_.reset();
    if (std::exchange(in_pass_, 0) == 0 && !interrupted()) {
      throw Error("it gives no frame");
    }
  }
  return std::nullopt;
}

class Feed::Reader final : public EndlessReader {
 public:
  Reader(Feed& feed, const video::ReaderOptions& options, std::int64_t max_frames)
      : EndlessReader(feed.open_reader_, options, max_frames, &feed.reopened_), feed_(feed) {}

  std::optional<Frame> next() override try {
    std::optional<Frame> frame = EndlessReader::next();
    if (frame && !std::exchange(started_, true)) {
      feed_.wait_for_the_others(options().interrupted);
      frame->decoded_at = Clock::now();
    }
    return frame;
  } catch (const Error& error) {
    if (!interrupted()) {
      feed_.fail(options().url, error.what());
    }
    return std::nullopt;
  }

 private:
  Feed& feed_;
  bool started_ = false;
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
