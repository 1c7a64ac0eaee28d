#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "graph/view.h"

namespace saccade::engine::cpu {

// Where one run keeps its data.
struct Bindings {
  std::vector<float*> storages;
  void* scratch = nullptr;
  std::size_t scratch_bytes = 0;

  float* at(const graph::View& view) const { return storages[view.storage] + view.offset; }

  // The same for a thread in every task, so that it stays in that core's cache. It starts on a
  // cache line, so a task must ask for whole lines for each thread.
  void* scratch_of(int thread, int threads) const {
    constexpr std::size_t line_bytes = 64;
    return static_cast<std::byte*>(scratch) +
           scratch_bytes / line_bytes / threads * line_bytes * thread;
  }
};

// One step of a plan, ready to run. Threads with bindings of their own can run it at once.
struct Task {
  std::function<void(const Bindings&)> run;
  std::size_t scratch_bytes = 0;
};

// Below this many elements, waking other threads costs more than it saves.
constexpr std::int64_t parallel_elements = 1 << 14;

}  // namespace saccade::engine::cpu
