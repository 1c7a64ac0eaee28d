#pragma once

#include <atomic>
#include <deque>
#include <mutex>

namespace saccade::video {

// The decoders for cameras that have woken. When all are taken, cameras wait in the order that they
// came, without blocking. Safe on any thread.
class WakeQueue {
 public:
  // One camera's place in the queue, and then its right to a decoder.
  class Claim {
   public:
    explicit Claim(WakeQueue& queue);
    ~Claim();
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

    bool is_granted() const { return granted_; }

   private:
    WakeQueue& queue_;
    std::atomic<bool> granted_ = false;
  };

  explicit WakeQueue(int decoders) : free_(decoders) {}

  bool has_waiters() const;

 private:
  mutable std::mutex mutex_;
  int free_;
  std::deque<Claim*> waiters_;
};

}  // namespace saccade::video
