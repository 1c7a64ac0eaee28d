#include "video/decode/fair_semaphore.h"

namespace saccade::video {

std::shared_ptr<void> FairSemaphore::take_turn(int most) {
  std::unique_lock lock(mutex_);
  if (held_ < most) {
    ++held_;
  } else {
    Waiter waiter;
    waiters_.push_back(&waiter);
    waiter.called.wait(lock, [&] { return waiter.has_turn; });
  }
  lock.unlock();
  return {this, [](FairSemaphore* self) { self->end_turn(); }};
}

// The turn is handed on, so that its holder cannot take it again ahead of those who wait.
void FairSemaphore::end_turn() {
  const std::lock_guard lock(mutex_);
  if (waiters_.empty()) {
    --held_;
    return;
  }
  waiters_.front()->has_turn = true;
  waiters_.front()->called.notify_one();
  waiters_.pop_front();
}

}  // namespace saccade::video
