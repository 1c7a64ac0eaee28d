#include "sink/health.h"

#include <utility>

#include "base/log.h"

namespace saccade::sink {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

void Trouble::report(const std::string& message) {
  std::unique_lock lock(mutex_);
  message_ = message;
  active_ = true;
  const bool is_news = message != logged_ || !owes_all_clear_;
  if (logged_.empty() || Clock::now() - logged_at_ >= (is_news ? 5s : 60s)) {
    logged_ = message;
    logged_at_ = Clock::now();
    owes_all_clear_ = true;
    lock.unlock();
    log::warning("{}; trying again", message);
  }
}

void Trouble::clear() {
  if (!active_) {
    return;
  }
  std::unique_lock lock(mutex_);
  active_ = false;
  if (std::exchange(owes_all_clear_, false)) {
    lock.unlock();
    log::info("{}: working again", sink_);
  }
}

std::string Trouble::message() const {
  const std::lock_guard lock(mutex_);
  return active_ ? message_ : "";
}

void Drops::add(std::int64_t count, std::string_view cause) {
  if (count > 0) {
    {
      const std::lock_guard lock(mutex_);
      total_ += count;
      cause_ = cause;
    }
    report();
  }
}

void Drops::report(bool last_chance) {
  std::unique_lock lock(mutex_);
  if (total_ == logged_ || (!last_chance && Clock::now() < next_line_)) {
    return;
  }
  const std::string line = fmt::format("{}: dropped {} ({} in all): {}", sink_,
                                       count_records(total_ - logged_), total_.load(), cause_);
  logged_ = total_;
  next_line_ = Clock::now() + 10s;
  lock.unlock();
  log::write(log::Level::warning, line);
}

std::string count_records(std::int64_t count) {
  return fmt::format("{} record{}", count, count == 1 ? "" : "s");
}

}  // namespace saccade::sink
