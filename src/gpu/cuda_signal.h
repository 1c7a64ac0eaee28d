#pragma once

#include <condition_variable>
#include <mutex>

#include "gpu/cuda_owners.h"

namespace saccade::gpu {

// Tells a waiting thread, by a stream callback, that a stream has come to a point.
class StreamSignal {
 public:
  // Returns once the work that is now on the stream has finished. Throws Error when the card fails.
  void await(StreamView stream);

 private:
  static void ring(void* signal) noexcept;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool rung_ = false;
};

}  // namespace saccade::gpu
