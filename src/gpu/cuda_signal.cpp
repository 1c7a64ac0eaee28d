#include "gpu/cuda_signal.h"

#include <chrono>

namespace saccade::gpu {

void StreamSignal::await(StreamView stream) {
  check(cudaLaunchHostFunc(stream, ring, this), "add a stream callback");
  std::unique_lock lock(mutex_);
  // After a fault on the card, the callback is never called.
  while (!changed_.wait_for(lock, std::chrono::milliseconds(100), [this] { return rung_; })) {
    lock.unlock();
    has_finished(cudaStreamQuery(stream));
    lock.lock();
  }
  rung_ = false;
}

void StreamSignal::ring(void* signal) noexcept {
  auto& self = *static_cast<StreamSignal*>(signal);
  // Notifying under the lock keeps the waiter from destroying the signal first.
  const std::lock_guard lock(self.mutex_);
  self.rung_ = true;
  self.changed_.notify_one();
}

}  // namespace saccade::gpu
