#include <algorithm>

#include "kernels/chain.h"
#include "kernels/vectors.cuh"

namespace saccade::kernels {
namespace {

// A thread takes this many elements at once: adjacent ones where the layout allows, and otherwise
// ones a block apart, so that a warp's accesses are still adjacent.
constexpr int per_thread = vector_width;

// Over elements, or over vectors along the innermost axis. Axes are listed innermost first.
struct Walk {
  Chain chain;
  Divisor sizes[max_chain_rank];
  unsigned count = 0;
};

template <int Inputs>
struct Offsets {
  int inputs[Inputs + 1] = {};
  int output = 0;
};

template <int Inputs>
__device__ Offsets<Inputs> locate(const Walk& walk, unsigned index) {
  Offsets<Inputs> offsets;
#pragma unroll 1
  for (int axis = 0; axis < walk.chain.rank; ++axis) {
    const int position = walk.sizes[axis].peel(index);
    offsets.output += position * walk.chain.output.strides[axis];
#pragma unroll
    for (int input = 0; input < Inputs; ++input) {
      offsets.inputs[input] += position * walk.chain.inputs[input].strides[axis];
    }
  }
  return offsets;
}

__device__ float load(const ChainOperand& operand, int offset) {
  return operand.element == Element::f16
             ? __half2float(static_cast<const __half*>(operand.data)[offset])
             : static_cast<const float*>(operand.data)[offset];
}

__device__ void store(const ChainOperand& operand, int offset, float value) {
  if (operand.element == Element::f16) {
    static_cast<__half*>(operand.data)[offset] = __float2half(value);
  } else {
    static_cast<float*>(operand.data)[offset] = value;
  }
}

template <int Inputs>
__device__ void apply_links(const Chain& chain, const float (&operands)[Inputs + 1][per_thread],
                            float (&values)[per_thread]) {
#pragma unroll
  for (int item = 0; item < per_thread; ++item) {
    values[item] = operands[0][item];
  }
#pragma unroll 1
  for (int index = 0; index < chain.link_count; ++index) {
    const Link link = chain.links[index];
#pragma unroll
    for (int item = 0; item < per_thread; ++item) {
      float operand = link.scalar;
#pragma unroll
      for (int input = 0; input < Inputs; ++input) {
        operand = link.input == input ? operands[input][item] : operand;
      }
      values[item] = apply(link.function, values[item], operand);
    }
  }
}

template <int Inputs>
__global__ void chain_vectors(const __grid_constant__ Walk walk) {
  if (thread_index() >= walk.count) {
    return;
  }
  const Offsets<Inputs> offsets = locate<Inputs>(walk, thread_index());
  float operands[Inputs + 1][per_thread] = {};
#pragma unroll
  for (int input = 0; input < Inputs; ++input) {
    load_floats(static_cast<const __half*>(walk.chain.inputs[input].data) + offsets.inputs[input],
                operands[input]);
  }
  float values[per_thread];
  apply_links<Inputs>(walk.chain, operands, values);
  store_floats(static_cast<__half*>(walk.chain.output.data) + offsets.output, values);
}

template <int Inputs>
__global__ void chain_elements(const __grid_constant__ Walk walk) {
  const unsigned first = blockIdx.x * block_threads * per_thread + threadIdx.x;
  float operands[Inputs + 1][per_thread] = {};
  int targets[per_thread];
#pragma unroll
  for (int item = 0; item < per_thread; ++item) {
    const auto offsets = locate<Inputs>(walk, min(first + item * block_threads, walk.count - 1));
    targets[item] = offsets.output;
#pragma unroll
    for (int input = 0; input < Inputs; ++input) {
      operands[input][item] = load(walk.chain.inputs[input], offsets.inputs[input]);
    }
  }
  float values[per_thread];
  apply_links<Inputs>(walk.chain, operands, values);
#pragma unroll
  for (int item = 0; item < per_thread; ++item) {
    if (first + item * block_threads < walk.count) {
      store(walk.chain.output, targets[item], values[item]);
    }
  }
}

bool holds_vectors(const ChainOperand& operand, int rank) {
  return operand.element == Element::f16 && operand.strides[rank - 1] == 1 &&
         reinterpret_cast<std::uintptr_t>(operand.data) % sizeof(HalfVector) == 0 &&
         std::all_of(operand.strides.begin(), operand.strides.begin() + rank - 1,
                     [](int stride) { return stride % vector_width == 0; });
}

Walk make_walk(const Chain& chain, int width) {
  Walk walk{chain, {}, 1};
  const auto turn = [&](ChainOperand& operand) {
    std::reverse(operand.strides.begin(), operand.strides.begin() + chain.rank);
    operand.strides[0] *= width;
  };
  turn(walk.chain.output);
  std::for_each(walk.chain.inputs.begin(), walk.chain.inputs.end(), turn);
  for (int axis = 0; axis < chain.rank; ++axis) {
    const int size = chain.shape[chain.rank - 1 - axis] / (axis == 0 ? width : 1);
    walk.sizes[axis] = Divisor(size);
    walk.count *= size;
  }
  return walk;
}

}  // namespace

void launch_chain(const Chain& chain, gpu::StreamView stream) {
  using Kernels = std::array<void (*)(Walk), max_chain_inputs + 1>;
  const auto fits = [&](const ChainOperand& operand) { return holds_vectors(operand, chain.rank); };
  if (chain.shape[chain.rank - 1] % vector_width == 0 && fits(chain.output) &&
      std::all_of(chain.inputs.begin(), chain.inputs.begin() + chain.input_count, fits)) {
    const Kernels kernels{chain_vectors<0>, chain_vectors<1>, chain_vectors<2>, chain_vectors<3>};
    const Walk walk = make_walk(chain, vector_width);
    kernels[chain.input_count]<<<blocks_for(walk.count), block_threads, 0, stream>>>(walk);
  } else {
    const Kernels kernels{chain_elements<0>, chain_elements<1>, chain_elements<2>,
                          chain_elements<3>};
    const Walk walk = make_walk(chain, 1);
    const unsigned blocks = blocks_for(walk.count, block_threads * per_thread);
    kernels[chain.input_count]<<<blocks, block_threads, 0, stream>>>(walk);
  }
  gpu::check(cudaGetLastError(), "launch an elementwise layer");
}

}  // namespace saccade::kernels
