#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>

#include "sink/backlog.h"
#include "sink/health.h"
#include "sink/losses.h"
#include "sink/remote/sender.h"
#include "sink/remote/spool.h"

namespace saccade::sink {

// Moves records from a backlog into a spool. What is in the spool stays: when it is full, new
// records are dropped. Cameras' frames may fill only half of it. Files are held back before that,
// and their records wait for room, unless the receiver has confirmed nothing for a while.
class Spooler {
 public:
  struct Policy {
    std::chrono::duration<double> patience;
    bool outlasts_faults = false;  // Of the disk.
  };

  Spooler(const std::string& name, const std::filesystem::path& folder, std::uint64_t limit,
          Policy policy, std::shared_ptr<Drops> drops);

  // Until the backlog is finished. The rest is for other threads.
  void work(Sender& sender);

  Backlog& backlog() { return backlog_; }
  // By the source's name. A daemon keeps none.
  Losses<std::string>& losses() { return losses_; }
  std::weak_ptr<Spool> spool() const;
  Spool::Size spooled() const;
  // True before the backlog is given up, which is before work() has thrown.
  bool failed() const { return failed_; }
  bool healthy() const { return !trouble_.active() && !backlog_.crowded(); }

  // Returns how many records never reached the spool.
  std::int64_t abandon();

  // Lets another sink have the spool, as soon as no thread is at the disk.
  void release_spool();

 private:
  void store(const std::vector<QueuedRecord>& records, Spool& spool, Sender& sender);
  void append(std::string& lines, Spool& spool, Sender& sender);
  void sync(Spool& spool);
  bool worth_waiting_for(const Sender& sender) const;

  const Policy policy_;
  const std::shared_ptr<Drops> drops_;
  Backlog backlog_;
  Losses<std::string> losses_;
  Trouble trouble_;
  std::atomic<bool> abandoned_ = false;
  std::atomic<bool> failed_ = false;

  mutable std::mutex mutex_;
  std::shared_ptr<Spool> spool_;
  Spool::Size last_size_;
};

}  // namespace saccade::sink
