#include "sink/records/backlog.h"

#include <utility>

#include "base/threads/shutdown.h"

namespace saccade::sink {
namespace {

constexpr std::size_t batch_bytes = std::size_t{1} << 16;

void add(Backlog::Size& size, const QueuedRecord& record) {
  size.records += record.count;
  size.of_files += record.when_full == WhenFull::drop || record.source.empty() ? 0 : record.count;
  size.bytes += sizeof(record) + record.source.size() + record.text.size();
}

}  // namespace

bool Backlog::put(const Record& record, const InFlightToken& token) {
  if (shutting_down()) {
    release_all_holds();
  }
  const WhenFull when_full = record.source != nullptr ? record.source->when_full : WhenFull::wait;
  QueuedRecord queued{record.type, record.source != nullptr ? record.source->name : "",
                      std::string(record.text), record.count, when_full};
  {
    const std::lock_guard lock(mutex_);
    const std::size_t room = record.type == RecordType::frame ? limit_ / 2 : limit_;
    if (when_full == WhenFull::drop && size_.bytes >= room) {
      return false;
    }
    add(size_, queued);
    queue_.emplace_back(std::move(queued), holding_ ? token : nullptr);
  }
  filled_.notify_one();
  return true;
}

std::vector<QueuedRecord> Backlog::take(std::chrono::milliseconds wait) {
  std::unique_lock lock(mutex_);
  filled_.wait_for(lock, wait, [this] { return !queue_.empty() || closed_; });
  std::vector<QueuedRecord> records;
  for (; !queue_.empty() && taken_.bytes < batch_bytes; queue_.pop_front()) {
    auto& [record, token] = queue_.front();
    add(taken_, record);
    records.push_back(std::move(record));
    if (token) {
      tokens_.push_back(std::move(token));
    }
  }
  return records;
}

void Backlog::settle() {
  {
    const std::lock_guard lock(mutex_);
    size_.records -= taken_.records;
    size_.of_files -= taken_.of_files;
    size_.bytes -= taken_.bytes;
    taken_ = {};
  }
  emptied_.notify_all();
}

void Backlog::release_holds() {
  const std::lock_guard releasing(release_mutex_);
  std::vector<InFlightToken> released;
  const std::lock_guard lock(mutex_);
  released.swap(tokens_);
}

void Backlog::close() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  filled_.notify_one();
}

Backlog::Size Backlog::abandon() {
  release_all_holds();
  close();
  const std::lock_guard lock(mutex_);
  queue_.clear();
  taken_ = {};
  return std::exchange(size_, {});
}

Backlog::Size Backlog::size() const {
  const std::lock_guard lock(mutex_);
  return size_;
}

bool Backlog::finished() const {
  const std::lock_guard lock(mutex_);
  return closed_ && size_.bytes == 0;
}

bool Backlog::wait_until_empty(std::chrono::milliseconds wait) {
  std::unique_lock lock(mutex_);
  return emptied_.wait_for(lock, wait, [this] { return size_.bytes == 0; });
}

// Once sources are stopping there is nothing to hold back, and a token would only delay their end.
void Backlog::release_all_holds() {
  const std::lock_guard releasing(release_mutex_);
  std::vector<InFlightToken> released;
  const std::lock_guard lock(mutex_);
  if (std::exchange(holding_, false)) {
    released.swap(tokens_);
    for (auto& [record, token] : queue_) {
      released.push_back(std::move(token));
    }
  }
}

}  // namespace saccade::sink
