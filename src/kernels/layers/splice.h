#pragma once

#include "compute/splice_limits.h"
#include "kernels/layers/chain.h"

namespace saccade::kernels {

// Chains whose shapes differ only in the last axis, and whose outputs lie side by side along it,
// in order, with a stride of 1. They have inputs, and no rare functions.
struct Splice {
  int part_count = 0;
  std::array<Chain, max_splice_parts> parts;
};

void launch_splice(const Splice& splice, gpu::StreamView stream);

}  // namespace saccade::kernels
