#include "sink/remote/spooler.h"

#include <thread>
#include <utility>

#include "base/log.h"
#include "base/threads/shutdown.h"

namespace saccade::sink {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto sync_interval = 1000ms;
constexpr auto room_interval = 5ms;
constexpr auto retry_interval = 100ms;
constexpr auto open_interval = 250ms;
constexpr int most_annexes = 4;

std::string line_of(const QueuedRecord& record) {
  return to_line({std::string(to_string(record.type)), record.source,
                  record.text.substr(0, record.text.size() - 1)});
}

}  // namespace

Spooler::Spooler(const std::string& name, std::filesystem::path folder, std::uint64_t limit,
                 Policy policy, std::shared_ptr<Drops> drops, std::shared_ptr<Sender> sender)
    : folder_(std::move(folder)),
      limit_(limit),
      policy_(policy),
      drops_(std::move(drops)),
      sender_(std::move(sender)),
      trouble_(name),
      opening_(name) {
  open();
}

void Spooler::work() {
  Clock::time_point next_sync = Clock::now() + sync_interval;
  Clock::time_point next_open = Clock::now() + open_interval;
  bool holding = false;
  for (bool last_turn = false; !last_turn && !abandoned_;) {
    const bool gives_up = !trying_;
    if (opening_.active() && (gives_up || Clock::now() >= next_open)) {
      open();
      next_open = Clock::now() + open_interval;
    }
    const std::shared_ptr<Spool> spool = this->spool();
    if (spool && !backlog_.finished()) {
      const auto idle = opening_.active() ? open_interval : sync_interval;
      store(backlog_.take(holding ? room_interval : idle), *spool);
      backlog_.settle();
      holding = spool->size().bytes > spool->capacity() / 4 && worth_waiting_for();
    } else {
      std::this_thread::sleep_for(room_interval);
    }
    if (!holding || backlog_.finished()) {
      backlog_.release_holds();
    }
    last_turn = spool ? backlog_.finished() && (gives_up || !opening_.active()) : gives_up;
    if (spool && (last_turn ? spool->size().messages > 0 : Clock::now() >= next_sync)) {
      sync(*spool);
      if (!opening_.active() && !last_turn) {
        absorb_idle_annexes(*spool);
      }
      next_sync = Clock::now() + sync_interval;
    }
  }
}

std::shared_ptr<Spool> Spooler::spool() const {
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
  released_ = true;
  if (spool_) {
    last_size_ = spool_->size();
    released.swap(spool_);
  }
}

void Spooler::use(std::shared_ptr<Spool> spool) {
  const std::lock_guard lock(mutex_);
  if (!released_) {
    spool_.swap(spool);
  }
}

void Spooler::open() {
  std::shared_ptr<Spool> own;
  try {
    own = std::make_shared<Spool>(folder_, limit_);
  } catch (const Error& error) {
    if (!spool()) {
      open_annex();
    }
    if (!spool() && !policy_.outlasts_faults && !abandoned_) {
      throw;
    }
    opening_.report(error.what());
    return;
  }
  absorb_idle_annexes(*own);
  if (const std::shared_ptr<Spool> annex = spool()) {
    absorb(*annex, *own);
  }
  use(own);
  opening_.clear();
  sender_->attach(own);
}

void Spooler::open_annex() {
  for (int number = 1; number <= most_annexes && !spool(); ++number) {
    try {
      use(std::make_shared<Spool>(spool_files::annex_path(folder_, number), limit_));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the spool's own fault is reported.
    }
  }
}

// After a fault the rest stays in the annex, for a later call.
void Spooler::absorb(Spool& annex, Spool& spool) {
  try {
    spool.absorb(annex);
    annex.remove_if_empty();
  } catch (const Error& error) {
    log::debug("{}", error.what());
  }
  sender_->wake();
}

// Those that other processes have left.
void Spooler::absorb_idle_annexes(Spool& spool) {
  for (const std::filesystem::path& folder : spool_files::annexes_of(folder_)) {
    try {
      if (!spool_files::is_in_use(folder)) {
        Spool annex(folder, limit_);
        absorb(annex, spool);
      }
    } catch (const Error& error) {
      log::debug("{}", error.what());
    }
  }
}

void Spooler::store(const std::vector<QueuedRecord>& records, Spool& spool) {
  std::string lines;
  for (const QueuedRecord& record : records) {
    const std::string line = line_of(record);
    const bool waits = record.when_full == WhenFull::wait;
    const bool yields = !waits && record.type == RecordType::frame;
    const std::uint64_t room = spool.capacity() / (yields ? 2 : 1);
    const auto fits = [&] { return spool.size().bytes + lines.size() + line.size() <= room; };
    while (!fits() && waits && line.size() <= room && worth_waiting_for()) {
      append(lines, spool);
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
  append(lines, spool);
}

void Spooler::append(std::string& lines, Spool& spool) {
  for (std::string_view rest = lines; !rest.empty() && !abandoned_;) {
    try {
      spool.append(rest);
      trouble_.clear();
      sender_->wake();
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

bool Spooler::worth_waiting_for() const {
  return !abandoned_ && !shutting_down() && sender_->stalled_for() < policy_.max_wait;
}

}  // namespace saccade::sink
