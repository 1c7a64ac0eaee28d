#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <thread>

#include "sink/sink.h"

namespace saccade::sink {

// A thread and the work that waits for it. Work for cameras goes first, and has a bound. Work for
// files has none, because its holds keep the files back.
class EvidenceQueue {
 public:
  struct Task {
    std::function<void()> run;  // Must not throw, and must own all that it uses.
    WhenFull when_full = WhenFull::wait;
    std::size_t cost = 0;
    Hold hold;  // Kept until the task is done or given up.
  };

  explicit EvidenceQueue(std::size_t most_cost);
  ~EvidenceQueue();
  EvidenceQueue(const EvidenceQueue&) = delete;
  EvidenceQueue& operator=(const EvidenceQueue&) = delete;

  // Never waits, and is safe on any thread. False when there is no room, or after stop().
  bool add(Task task);

  // Whether all the work was done, or given up, within that time.
  bool wait_until_idle(std::chrono::milliseconds patience);

  // Gives up what waits. A task that is running gets that long, and is then left to end by itself:
  // a dead network disk can hold a thread for ever.
  void stop(std::chrono::milliseconds patience);

 private:
  struct State;

  static void work(State& state);

  std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace saccade::sink
