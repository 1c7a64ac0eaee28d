#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <random>
#include <string>

#include "sink/health.h"
#include "sink/remote/spool.h"
#include "sink/remote/transport.h"

namespace saccade::sink {

// Takes a spool's messages to a transport, in order, and tries again with backoff.
class Sender final : private Receipts {
 public:
  // It holds the spool only for a moment at a time, so that a transport that hangs cannot keep it
  // from the next sink.
  Sender(std::string name, std::weak_ptr<Spool> spool, std::filesystem::path refused_path,
         std::shared_ptr<Drops> drops);

  // Until stop(). The rest is for other threads.
  void work(Transport& transport);

  void stop();

  // To be called after appending to the spool.
  void wake();

  // How long messages have been waiting with none confirmed.
  std::chrono::steady_clock::duration stalled_for() const;

  std::int64_t delivered() const { return delivered_; }
  const Trouble& trouble() const { return trouble_; }

 private:
  void confirm(std::size_t count) override;
  void complain(const std::string& cause) override;
  bool stopping() const override { return stopping_; }

  void take_turn(Transport& transport);
  std::vector<Message> peek(std::size_t most);
  void note_progress();
  void refuse(const Message& message, const std::string& cause);
  void back_off(std::chrono::milliseconds at_least);

  const std::string name_;
  const std::weak_ptr<Spool> spool_;
  const std::filesystem::path refused_path_;
  const std::shared_ptr<Drops> drops_;
  Trouble trouble_;
  std::atomic<bool> stopping_ = false;
  std::atomic<std::int64_t> delivered_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
  bool idle_ = false;
  std::chrono::steady_clock::time_point progress_at_ = std::chrono::steady_clock::now();

  // The working thread's.
  std::size_t unconfirmed_ = 0;
  std::size_t suspects_ = 0;  // So many go one by one, to find the one that was refused.
  std::chrono::milliseconds pause_{0};
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace saccade::sink
