#include "bench/feed.h"

#include <algorithm>
#include <thread>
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
    if (given_++ == 0) {
      return first();
    }
    if (feed_.pace_ <= 0) {
      return decode();
    }
    const TimePoint due = wait_until_due();
    std::optional<Frame> frame = decode();
    if (frame) {
      frame->decoded_at = due;
    }
    return frame;
  }

  std::optional<double> progress() const override { return std::nullopt; }
  double frame_rate() const override { return frame_rate_; }

 private:
  std::optional<Frame> first() {
    std::optional<Frame> frame = decode();
    place_ = feed_.wait_for_the_others(options_.interrupted);
    start_ = feed_.started_at().value_or(Clock::now());
    if (frame) {
      frame->decoded_at = feed_.pace_ > 0 ? wait_until_due() : start_;
    }
    return frame;
  }

  TimePoint wait_until_due() const {
    const double turn = static_cast<double>(place_) / static_cast<double>(feed_.sources_);
    const std::chrono::duration<double> offset((static_cast<double>(given_ - 1) + turn) /
                                               feed_.pace_);
    const TimePoint due = start_ + std::chrono::duration_cast<Clock::duration>(offset);
    while (Clock::now() < due && !options_.interrupted()) {
      std::this_thread::sleep_until(std::min(due, Clock::now() + interrupt_check));
    }
    return due;
  }

  std::optional<Frame> decode() {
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
  std::int64_t given_ = 0;
  std::int64_t in_pass_ = 0;
  std::size_t place_ = 0;
  TimePoint start_;
};

Feed::Feed(pipeline::ReaderFactory open_reader, std::size_t sources, double pace)
    : open_reader_(std::move(open_reader)), sources_(sources), pace_(pace) {}

std::unique_ptr<video::Reader> Feed::open(const video::ReaderOptions& options,
                                          std::int64_t max_frames) {
  return std::make_unique<Reader>(*this, options, max_frames);
}

std::optional<TimePoint> Feed::started_at() const {
  const std::lock_guard lock(mutex_);
  return started_at_;
}

std::size_t Feed::wait_for_the_others(const std::function<bool()>& interrupted) {
  std::unique_lock lock(mutex_);
  const std::size_t place = arrived_++;
  if (arrived_ == sources_) {
    started_at_ = Clock::now();
    started_.notify_all();
  }
  while (!started_at_ && !interrupted()) {
    started_.wait_for(lock, interrupt_check);
  }
  return place;
}

}  // namespace saccade::bench
