#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/recorder.h"
#include "pipeline/pipeline.h"

namespace saccade::bench {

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
