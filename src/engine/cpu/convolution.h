#pragma once

#include <string>

#include "engine/cpu/task.h"
#include "graph/plan.h"

namespace saccade::engine::cpu {

struct Convolution {
  Task task;
  std::string implementation;  // oneDNN's name for it. Those that start with "ref" are very slow.
};

// Tuned for as many threads as OpenMP gives the caller now.
Convolution compile_convolution(const graph::ConvStep& step);

}  // namespace saccade::engine::cpu
