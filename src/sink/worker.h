#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <thread>

namespace saccade::sink {

// A thread that is left behind if it has not ended by the time this is destroyed, because nothing
// interrupts a write to a hung disk or a name look-up. So its task must own all that it uses.
class Worker {
 public:
  explicit Worker(std::function<void()> task);
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // By then the task has been destroyed too.
  bool ended() const { return outcome_->ended; }

  // What the task threw, if it has.
  void rethrow() const;

 private:
  struct Outcome {
    std::exception_ptr fault;
    std::atomic<bool> ended = false;
  };

  std::shared_ptr<Outcome> outcome_ = std::make_shared<Outcome>();
  std::thread thread_;
};

// Looks every millisecond. False when the time runs out first.
bool wait_for(std::chrono::steady_clock::duration limit, const std::function<bool()>& condition);

}  // namespace saccade::sink
