#include "sink/remote/spooler.h"

#include <thread>
#include <utility>

#include "base/shutdown.h"

namespace saccade::sink {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto sync_interval = 1000ms;
constexpr auto room_interval = 5ms;
constexpr auto retry_interval = 100ms;

std::string line_of(const QueuedRecord& record) {
  return to_line({std::string(to_string(record.type)), record.source,
                  record.text.substr(0, record.text.size() - 1)});
}

}  // namespace

Spooler::Spooler(const std::string& name, const std::filesystem::path& folder, std::uint64_t limit,
                 Policy policy, std::shared_ptr<Drops> drops)
    : policy_(policy),
      drops_(std::move(drops)),
      trouble_(name),
      spool_(std::make_shared<Spool>(folder, limit)) {}

void Spooler::work(Sender& sender) {
  const std::shared_ptr<Spool> spool = this->spool().lock();
  if (!spool) {
    return;
  }
  Clock::time_point next_sync = Clock::now() + sync_interval;
  bool holding = false;
  while (!backlog_.finished()) {
    store(backlog_.take(holding ? room_interval : sync_interval), *spool, sender);
    backlog_.settle();
    holding = spool->size().bytes > spool->capacity() / 4 && worth_waiting_for(sender);
    if (!holding) {
      backlog_.release_holds();
    }
    if (Clock::now() >= next_sync) {
      sync(*spool);
      next_sync = Clock::now() + sync_interval;
    }
  }
  backlog_.release_holds();
  if (spool->size().messages > 0) {
    sync(*spool);
  }
}

std::weak_ptr<Spool> Spooler::spool() const {
  const std::lock_guard lock(mutex_);
  return spool_;
}

Spool::Size Spooler::spooled() const {
  const std::lock_guard lock(mutex_);
  return spool_ ? spool_->size() : last_size_;
}

std::int64_t Spooler::abandon() {
  abandoned_ = true;
  return backlog_.abandon().records;
}

void Spooler::release_spool() {
  std::shared_ptr<Spool> released;
  const std::lock_guard lock(mutex_);
  if (spool_) {
    last_size_ = spool_->size();
    released.swap(spool_);
  }
}

void Spooler::store(const std::vector<QueuedRecord>& records, Spool& spool, Sender& sender) {
  std::string lines;
  for (const QueuedRecord& record : records) {
    const std::string line = line_of(record);
    const bool yields = record.live && record.type == RecordType::frame;
    const std::uint64_t room = spool.capacity() / (yields ? 2 : 1);
    const auto fits = [&] { return spool.size().bytes + lines.size() + line.size() <= room; };
    while (!fits() && !record.live && line.size() <= room && worth_waiting_for(sender)) {
      append(lines, spool, sender);
      std::this_thread::sleep_for(room_interval);
    }
    if (fits()) {
      lines += line;
    } else if (!abandoned_) {
      constexpr std::string_view cause = "the spool is full; see spool_mb";
      drops_->add(1, cause);
      if (!policy_.outlasts_faults) {
        losses_.note(record.source, cause);
      }
    }
  }
  append(lines, spool, sender);
}

void Spooler::append(std::string& lines, Spool& spool, Sender& sender) {
  for (std::string_view rest = lines; !rest.empty() && !abandoned_;) {
    try {
      spool.append(rest);
      trouble_.clear();
      sender.wake();
    } catch (const Error& error) {
      if (!policy_.outlasts_faults) {
        failed_ = true;
        backlog_.abandon();
        throw;
      }
      trouble_.report(error.what());
      std::this_thread::sleep_for(retry_interval);
    }
  }
  lines.clear();
}

void Spooler::sync(Spool& spool) {
  try {
    spool.sync();
  } catch (const Error& error) {
    trouble_.report(error.what());
  }
}

bool Spooler::worth_waiting_for(const Sender& sender) const {
  return !abandoned_ && !shutting_down() && sender.stalled_for() < policy_.patience;
}

}  // namespace saccade::sink
