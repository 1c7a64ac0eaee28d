#include "video/sleep/wake_queue.h"

namespace saccade::video {

WakeQueue::Claim::Claim(WakeQueue& queue) : queue_(queue) {
  const std::lock_guard lock(queue_.mutex_);
  if (queue_.free_ > 0) {
    --queue_.free_;
    granted_ = true;
  } else {
    queue_.waiters_.push_back(this);
  }
}

WakeQueue::Claim::~Claim() {
  const std::lock_guard lock(queue_.mutex_);
  if (!granted_) {
    std::erase(queue_.waiters_, this);
  } else if (queue_.waiters_.empty()) {
    ++queue_.free_;
  } else {
    queue_.waiters_.front()->granted_ = true;
    queue_.waiters_.pop_front();
  }
}

bool WakeQueue::has_waiters() const {
  const std::lock_guard lock(mutex_);
  return !waiters_.empty();
}

}  // namespace saccade::video
