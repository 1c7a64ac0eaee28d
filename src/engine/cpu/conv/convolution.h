#pragma once

#include <string>

#include "engine/cpu/kernels.h"
#include "engine/cpu/task.h"
#include "graph/plan/plan.h"

namespace saccade::engine::cpu {

struct Convolution {
  Task task;
  std::string implementation;  // oneDNN's that start with "ref" are very slow.
};

// Tuned for as many threads as OpenMP gives the caller now. Without kernels, it runs on oneDNN.
Convolution compile_convolution(const graph::ConvStep& step,
                                const Kernels* kernels = fastest_kernels());

}  // namespace saccade::engine::cpu
