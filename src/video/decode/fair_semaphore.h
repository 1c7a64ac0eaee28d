#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

namespace saccade::video {

// Lets only so many threads through at once, in the order that they came.
class FairSemaphore {
 public:
  // Waits until fewer than `most` turns are held. The turn ends when the result is dropped.
  std::shared_ptr<void> take_turn(int most);

 private:
  struct Waiter {
    std::condition_variable called;
    bool has_turn = false;
  };

  void end_turn();

  std::mutex mutex_;
  std::deque<Waiter*> waiters_;
  int held_ = 0;
};

}  // namespace saccade::video
