#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace saccade {

// Looks every millisecond. False when the time runs out first.
inline bool wait_for(std::chrono::steady_clock::duration limit,
                     const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() >= deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace saccade
