#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <future>
#include <vector>

namespace saccade {

// Calls work(index, worker) for each index below `count`, on at most that many new threads, which
// are numbered from 0. Once all have ended, it throws what the first of them threw.
template <typename Work>
void in_parallel(std::size_t count, std::size_t workers, const Work& work) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> running;
  running.reserve(std::min(count, workers));
  for (std::size_t worker = 0; worker < std::min(count, workers); ++worker) {
    running.push_back(std::async(std::launch::async, [&, worker] {
      for (std::size_t index = next++; index < count; index = next++) {
        work(index, worker);
      }
    }));
  }
  for (std::future<void>& each : running) {
    each.get();
  }
}

}  // namespace saccade
