#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "sink/records/formatting_sink.h"

namespace saccade::sink {

struct QueuedRecord {
  RecordType type = RecordType::frame;
  std::string source;
  std::string text;
  std::int64_t count = 1;
  WhenFull when_full = WhenFull::wait;
};

// Records on their way from the dispatcher's thread to a sink's own. Cameras' frames may fill half
// of it, and their other records all of it. A file's are never refused: their tokens bound them.
class Backlog {
 public:
  static constexpr std::size_t default_bytes = 16'000'000;

  struct Size {
    std::int64_t records = 0;
    std::int64_t of_files = 0;
    std::size_t bytes = 0;
  };

  explicit Backlog(std::size_t bytes = default_bytes) : limit_(bytes) {}

  // Never waits. False when there is no room.
  bool put(const Record& record, const InFlightToken& token);

  // The oldest records, up to about 64 kB. Empty after the wait, or at once when it is closed.
  // They count as part of the backlog until settle().
  std::vector<QueuedRecord> take(std::chrono::milliseconds wait);
  void settle();

  // Lets the sources of the records that were taken go on.
  void release_holds();

  // No more will come.
  void close();

  // Forgets every record and every hold, and returns what there was. No hold is touched afterwards.
  Size abandon();

  Size size() const;
  bool finished() const;
  bool crowded() const { return size().bytes > limit_ / 4; }

  // Waits until all that was put has been settled. False when the time runs out first.
  bool wait_until_empty(std::chrono::milliseconds wait);

 private:
  void release_all_holds();

  const std::size_t limit_;
  std::mutex release_mutex_;  // Comes first. Holds end outside mutex_, which put() needs.
  mutable std::mutex mutex_;
  std::condition_variable filled_;
  std::condition_variable emptied_;
  std::deque<std::pair<QueuedRecord, InFlightToken>> queue_;
  std::vector<InFlightToken>
      tokens_;  // Kept here, since the thread that took their records may hang.
  Size size_;
  Size taken_;
  bool closed_ = false;
  bool holding_ = true;
};

}  // namespace saccade::sink
