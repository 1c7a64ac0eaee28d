#include "base/log_output.h"

#include <poll.h>
#include <spdlog/async_logger.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "base/threads/shutdown.h"

namespace saccade::log {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::string_view erase_line = "\r\033[K";
constexpr std::size_t queue_lines = 8192;
constexpr std::size_t closing_lines = 50;  // Enough for the summary and a last error.

bool has_room(int milliseconds) {
  pollfd request{STDERR_FILENO, POLLOUT, 0};
  return poll(&request, 1, milliseconds) != 0;
}

// Not through stdio: exit() would wait for the lock of a stream that a stalled write holds.
void write_all(std::string_view text) {
  while (!text.empty()) {
    const ssize_t count = ::write(STDERR_FILENO, text.data(), text.size());
    if (count >= 0) {
      text.remove_prefix(count);
    } else if (errno == EAGAIN) {
      has_room(-1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

// A closed pipe's SIGPIPE must not end a program that embeds Saccade.
void block_pipe_signal() {
  sigset_t pipe{};
  sigemptyset(&pipe);
  sigaddset(&pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &pipe, nullptr);
}

// An empty message only redraws the status line.
class Console final : public spdlog::sinks::base_sink<spdlog::details::null_mutex>,
                      public std::enable_shared_from_this<Console> {
 public:
  void start_queue() {
    pool_ = std::make_shared<spdlog::details::thread_pool>(queue_lines, 1, block_pipe_signal);
    logger_ = std::make_shared<spdlog::async_logger>("saccade", shared_from_this(), pool_,
                                                     spdlog::async_overflow_policy::overrun_oldest);
    queued_ = true;
  }

  void post(std::string_view lines) {
    if (queued_) {
      ++posted_;
      logger_->log(spdlog::level::info, spdlog::string_view_t(lines.data(), lines.size()));
    } else {
      show(lines);
    }
  }

  // False when it is no change.
  bool set_status(std::string line) {
    std::unique_lock lock(status_mutex_);
    if (line == status_) {
      return false;
    }
    status_ = std::move(line);
    lock.unlock();
    // Any message that waits will redraw it, so a progress bar pushes no line out of the queue.
    if (waiting() == 0) {
      post("");
    }
    return true;
  }

  // Waits for the log's own thread, which on a busy machine may be late, but in all only so long
  // for the reader. False if something is left.
  bool settle(Clock::duration for_reader) {
    const std::int64_t posted = posted_;
    const Clock::time_point hung_disk = Clock::now() + 1s;
    for (Clock::time_point now = Clock::now(); handled_ + overrun() < posted;) {
      std::this_thread::sleep_for(200us);
      const Clock::time_point before = std::exchange(now, Clock::now());
      for_reader -= has_room(0) ? Clock::duration{} : now - before;
      if (for_reader < 0s || now > hung_disk) {
        return false;
      }
    }
    return true;
  }

  void skip_to_closing_lines() { hurried_ = true; }
  std::int64_t dropped() const { return overrun() + skipped_; }

 private:
  std::int64_t overrun() const {
    return queued_ ? static_cast<std::int64_t>(pool_->overrun_counter()) : 0;
  }

  std::size_t waiting() const { return queued_ ? pool_->queue_size() : 0; }

  void sink_it_(const spdlog::details::log_msg& message) override {
    if (hurried_ && waiting() >= closing_lines) {
      ++skipped_;
    } else {
      const std::int64_t total = dropped();
      if (const std::int64_t fresh = total - std::exchange(noticed_, total); fresh > 0) {
        show(dropped_notice(fresh));
      }
      show({message.payload.data(), message.payload.size()});
    }
    ++handled_;
  }

  void flush_() override {}

  void show(std::string_view lines) {
    const std::lock_guard writing(write_mutex_);
    std::unique_lock lock(status_mutex_);
    const std::string status = status_;
    lock.unlock();
    const bool covered = std::exchange(status_shown_, !status.empty());
    const bool erases = covered || (lines.empty() && status_shown_);
    write_all(std::string(erases ? erase_line : "").append(lines).append(status));
  }

  std::shared_ptr<spdlog::details::thread_pool> pool_;
  std::shared_ptr<spdlog::async_logger> logger_;
  std::atomic<bool> queued_ = false;  // Set after those two.
  std::atomic<bool> hurried_ = false;
  std::atomic<std::int64_t> posted_ = 0;
  std::atomic<std::int64_t> handled_ = 0;
  std::atomic<std::int64_t> skipped_ = 0;
  std::int64_t noticed_ = 0;

  std::mutex write_mutex_;
  bool status_shown_ = false;
  std::mutex status_mutex_;  // Never held across a write.
  std::string status_;
};

// Never destroyed: the pool would join a thread that may be in a stalled write.
Console& console() {
  static const auto* const instance = new std::shared_ptr(std::make_shared<Console>());
  return **instance;
}

}  // namespace

void start_queue() {
  static std::once_flag once;
  std::call_once(once, [] {
    console().start_queue();
    std::atexit(drain);
  });
}

void drain() {
  const std::chrono::milliseconds for_reader = shutting_down() ? 75ms : 500ms;
  if (!console().settle(for_reader)) {
    console().skip_to_closing_lines();
    console().settle(for_reader);
  }
}

std::int64_t dropped_lines() {
  return console().dropped();
}

void print(const std::string& lines) {
  console().post(lines);
}

void show_status_line(std::string line) {
  const bool removes = line.empty();
  // What the caller prints next on standard output must not land behind the bar.
  if (console().set_status(std::move(line)) && removes) {
    console().settle(20ms);
  }
}

}  // namespace saccade::log
