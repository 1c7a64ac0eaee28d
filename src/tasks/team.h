#pragma once

#include "tasks/rows.h"

namespace saccade::tasks {

// Those who share out one long row. Each takes every `size`th value from its `rank` on, and all of
// them then call the same reductions, which give each the result. This is the CPU's team of one; a
// kernel's is a warp.
struct Alone {
  static constexpr int size = 1;
  int rank = 0;

  static float sum(float own) { return own; }
  static Verdict best(const Verdict& own) { return own; }
};

}  // namespace saccade::tasks
