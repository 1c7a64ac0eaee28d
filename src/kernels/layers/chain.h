#pragma once

#include <array>

#include "compute/operations.h"
#include "gpu/cuda_owners.h"

namespace saccade::kernels {

struct ChainOperand {
  void* data = nullptr;
  Element element = Element::f16;
  std::array<int, max_chain_rank> strides{};  // In elements.
};

// Applies the links to the first input, or to zeros when there is none, element by element. Without
// links it is a copy between any two layouts and precisions.
struct Chain {
  int rank = 0;
  std::array<int, max_chain_rank> shape{};  // With fewer than 2^31 elements in all.
  int input_count = 0;
  std::array<ChainOperand, max_chain_inputs> inputs;
  ChainOperand output;
  int link_count = 0;
  std::array<Link, max_chain_links> links;
};

void launch_chain(const Chain& chain, gpu::StreamView stream);

}  // namespace saccade::kernels
