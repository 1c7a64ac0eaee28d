#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

// What a sink says about its faults, without flooding the log. Safe on any thread.
namespace saccade::sink {

class Trouble {
 public:
  explicit Trouble(std::string sink) : sink_(std::move(sink)) {}

  // Logs the first report, a new message after five seconds, and the same one after a minute.
  void report(const std::string& message);
  void clear();

  bool active() const { return active_; }
  std::string message() const;

 private:
  const std::string sink_;
  std::atomic<bool> active_ = false;
  mutable std::mutex mutex_;
  std::string message_;
  std::string logged_;
  bool owes_all_clear_ = false;
  std::chrono::steady_clock::time_point logged_at_;
};

class Drops {
 public:
  explicit Drops(std::string sink) : sink_(std::move(sink)) {}

  // Logs the first at once, and then at most a line in ten seconds.
  void add(std::int64_t count, std::string_view cause);

  // Logs those that add() has kept quiet about, if that line is due or this is the last chance.
  void report(bool last_chance = false);

  std::int64_t total() const { return total_; }

 private:
  const std::string sink_;
  std::atomic<std::int64_t> total_ = 0;
  std::mutex mutex_;
  std::int64_t logged_ = 0;
  std::string cause_;
  std::chrono::steady_clock::time_point next_line_;
};

// Such as "1 record".
std::string count_records(std::int64_t count);

}  // namespace saccade::sink
