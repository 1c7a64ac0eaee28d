#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/timing/recorder.h"
#include "pipeline/pipeline.h"

namespace saccade::bench {

// Reads a source over and over, until its options say that it is interrupted.
class EndlessReader : public video::Reader {
 public:
  // A pass ends early at `max_frames`, if that is above 0. Each later pass counts in `reopened`.
  EndlessReader(pipeline::ReaderFactory open_reader, video::ReaderOptions options,
                std::int64_t max_frames = 0, std::atomic<std::int64_t>* reopened = nullptr);

  // Throws Error also when a pass gives no frame.
  std::optional<Frame> next() override;
  std::optional<double> progress() const override { return std::nullopt; }
  double frame_rate() const override { return frame_rate_; }

 protected:
  const video::ReaderOptions& options() const { return options_; }
  bool interrupted() const { return options_.interrupted && options_.interrupted(); }

 private:
  pipeline::ReaderFactory open_reader_;
  video::ReaderOptions options_;
  std::int64_t max_frames_;
  std::atomic<std::int64_t>* reopened_;
  std::unique_ptr<video::Reader> reader_;  // Null between passes.
  double frame_rate_;
  std::int64_t in_pass_ = 0;
};

// Turns sources into ones that start together and never end. It must outlive its readers.
class Feed {
 public:
  Feed(pipeline::ReaderFactory open_reader, std::size_t sources);

  // The source starts again at its end, or after `max_frames` if that is above 0.
  std::unique_ptr<video::Reader> open(const video::ReaderOptions& options, std::int64_t max_frames);

  // When the last source had decoded its first frame. No frame is given before then.
  std::optional<TimePoint> started_at() const;

  // The first file that failed while it was read, and why. Its readers just end, so that the
  // copies of one file do not each report it.
  std::optional<std::string> failure() const;

  std::int64_t reopened() const { return reopened_; }

 private:
  class Reader;

  void fail(const std::string& url, const std::string& cause);
  void wait_for_the_others(const std::function<bool()>& interrupted);

  const pipeline::ReaderFactory open_reader_;
  const std::size_t sources_;
  mutable std::mutex mutex_;
  std::condition_variable started_;
  std::size_t arrived_ = 0;
  std::optional<TimePoint> started_at_;
  std::optional<std::string> failure_;
  std::atomic<std::int64_t> reopened_ = 0;
};

}  // namespace saccade::bench
