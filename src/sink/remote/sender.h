#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "sink/health.h"
#include "sink/remote/probes.h"
#include "sink/remote/spool.h"
#include "sink/remote/transport.h"

namespace saccade::sink {

// Takes a spool's messages to a transport, in order, and tries again with backoff.
//
// A refusal alone does not tell a bad message from a broken receiver. So a refused message stays,
// and later ones are tried as probes. Once one of those is accepted, the messages before it are
// sent again, and any that is refused then is set aside.
class Sender final : private Receipts {
 public:
  Sender(std::string name, std::filesystem::path refused_path, std::shared_ptr<Drops> drops);

  // Until stop(). The rest is for other threads.
  void work(Transport& transport);

  void stop();

  // Until this it does not use the transport, since the process that has the spool may have the
  // same MQTT client id. It holds the spool only for a moment at a time, so that a transport that
  // hangs cannot keep it from the next sink.
  void attach(std::weak_ptr<Spool> spool);

  // To be called after appending to the spool.
  void wake();

  // How long messages have been waiting with none confirmed.
  std::chrono::steady_clock::duration stalled_for() const;

  // Whether the first message has been refused, and no later one accepted since.
  bool refused() const { return refused_; }

  std::int64_t delivered() const { return delivered_; }
  const Trouble& trouble() const { return trouble_; }

 private:
  void confirm(std::size_t count) override;
  void complain(const std::string& cause) override;
  bool stopping() const override { return stopping_; }

  void wait_for_spool();
  void wait_until_ready(const Transport& transport);
  void take_turn(Transport& transport);
  std::vector<Message> peek(std::size_t most);
  void pop(Spool& spool, std::size_t count);
  void note_progress();
  void handle_refusal(Transport& transport, const Message& message, const std::string& cause);
  bool has_proved_itself() const;
  std::int64_t messages_waiting() const;
  bool probe(Transport& transport, std::int64_t waiting);
  void set_aside(const Message& message, const std::string& cause);
  void back_off(std::chrono::milliseconds at_least, bool until_woken = false);

  const std::string name_;
  const std::filesystem::path refused_path_;
  const std::shared_ptr<Drops> drops_;
  Trouble trouble_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> refused_ = false;
  std::atomic<std::int64_t> delivered_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::weak_ptr<Spool> spool_;  // Set once, and not read before that.
  bool attached_ = false;
  bool woken_ = false;
  bool idle_ = false;
  std::chrono::steady_clock::time_point progress_at_ = std::chrono::steady_clock::now();

  // The working thread's.
  std::size_t unconfirmed_ = 0;
  std::size_t suspects_ = 0;  // So many go one by one, to find the one that was refused.
  Probes probes_;
  std::optional<Message> probe_;                       // While it is being sent.
  std::vector<Message> accepted_;                      // Probes that are still in the spool.
  std::chrono::steady_clock::time_point accepted_at_;  // Of any message.
  int set_aside_since_ = 0;
  std::chrono::milliseconds pause_{0};
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace saccade::sink
