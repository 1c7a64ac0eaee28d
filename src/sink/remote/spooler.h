#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>

#include "sink/health.h"
#include "sink/losses.h"
#include "sink/records/backlog.h"
#include "sink/remote/sender.h"
#include "sink/remote/spool.h"

namespace saccade::sink {

// Moves records from a backlog into a spool. What is in the spool stays: when it is full, new
// records are dropped. Cameras' frames may fill only half of it. Files are held back before that,
// and their records wait for room, unless the receiver has confirmed nothing for a while.
//
// While the sink's own spool cannot be opened, as when another process has it, records go to an
// annex beside it, or failing that stay in the backlog. They join the spool once it opens.
class Spooler {
 public:
  struct Policy {
    std::chrono::duration<double> max_wait;
    bool outlasts_faults = false;  // Of the disk.
  };

  // Throws Error when records could go nowhere, unless it outlasts faults.
  Spooler(const std::string& name, std::filesystem::path folder, std::uint64_t limit, Policy policy,
          std::shared_ptr<Drops> drops, std::shared_ptr<Sender> sender);

  // Until the backlog is finished and the spool is open. The rest is for other threads.
  void work();

  // Lets work() end though the spool has not opened.
  void stop_trying() { trying_ = false; }

  Backlog& backlog() { return backlog_; }
  // By the source's name. A daemon keeps none.
  Losses<std::string>& losses() { return losses_; }
  Spool::Size spooled() const;
  // True before the backlog is given up, which is before work() has thrown.
  bool failed() const { return failed_; }
  bool healthy() const { return !trouble_.active() && !opening_.active() && !backlog_.crowded(); }
  // Why the spool is not open, or nothing.
  std::string opening_fault() const { return opening_.message(); }

  // Returns how many records never reached the spool.
  std::int64_t abandon();

  // Lets another sink have the spool, as soon as no thread is at the disk.
  void release_spool();

 private:
  std::shared_ptr<Spool> spool() const;
  void use(std::shared_ptr<Spool> spool);
  void open();
  void open_annex();
  void absorb(Spool& annex, Spool& spool);
  void absorb_idle_annexes(Spool& spool);
  void store(const std::vector<QueuedRecord>& records, Spool& spool);
  void append(std::string& lines, Spool& spool);
  void sync(Spool& spool);
  bool worth_waiting_for() const;

  const std::filesystem::path folder_;
  const std::uint64_t limit_;
  const Policy policy_;
  const std::shared_ptr<Drops> drops_;
  const std::shared_ptr<Sender> sender_;
  Backlog backlog_;
  Losses<std::string> losses_;
  Trouble trouble_;
  Trouble opening_;
  std::atomic<bool> trying_ = true;
  std::atomic<bool> abandoned_ = false;
  std::atomic<bool> failed_ = false;

  mutable std::mutex mutex_;
  std::shared_ptr<Spool> spool_;  // An annex or null while opening_ is active.
  bool released_ = false;
  Spool::Size last_size_;
};

}  // namespace saccade::sink
