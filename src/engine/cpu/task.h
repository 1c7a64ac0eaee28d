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

  float* at(const graph::View& view) const { return storages[view.storage] + view.offset; }
};

// One step of a plan, ready to run. Threads with bindings of their own can run it at once.
struct Task {
  std::function<void(const Bindings&)> run;
  std::size_t scratch_bytes = 0;
};

// Below this many elements, waking other threads costs more than it saves.
constexpr std::int64_t parallel_elements = 1 << 14;

}  // namespace saccade::engine::cpu
