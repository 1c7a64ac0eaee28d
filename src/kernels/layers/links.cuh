#pragma once

#include "kernels/layers/chain.h"
#include "kernels/vectors.cuh"

// What the kernels that run chains share.
namespace saccade::kernels {

// A thread takes this many elements at once: adjacent ones where the layout allows, and otherwise
// ones a block apart, so that a warp's accesses are still adjacent.
constexpr int per_thread = vector_width;

// The function is chosen once for all of a thread's elements.
template <int Candidate = 0>
__device__ void apply_to_all(Function function, float (&values)[per_thread],
                             const float (&operands)[per_thread]) {
  constexpr auto candidate = static_cast<Function>(Candidate);
  if (function == candidate) {
#pragma unroll
    for (int item = 0; item < per_thread; ++item) {
      values[item] = candidate == Function::sigmoid
                         ? __fdividef(1, 1 + __expf(-values[item]))
                         : apply(candidate, values[item], operands[item]);
    }
  } else if constexpr (Candidate + 1 < common_function_count) {
    apply_to_all<Candidate + 1>(function, values, operands);
  }
}

// Unrolling their code for each of a thread's elements would make the kernel enormous.
__device__ __noinline__ inline float call_rare(Function function, float x, float y) {
  return apply_rare(function, x, y);
}

__device__ inline void apply_rare_to_all(Function function, float (&values)[per_thread],
                                         const float (&operands)[per_thread]) {
  if (function == Function::gelu) {
#pragma unroll
    for (float& value : values) {
      value = apply_rare(Function::gelu, value, 0);
    }
    return;
  }
#pragma unroll
  for (int item = 0; item < per_thread; ++item) {
    values[item] = call_rare(function, values[item], operands[item]);
  }
}

template <int Inputs, bool Rare>
__device__ void apply_links(const Chain& chain, const float (&inputs)[Inputs + 1][per_thread],
                            float (&values)[per_thread]) {
#pragma unroll
  for (int item = 0; item < per_thread; ++item) {
    values[item] = inputs[0][item];
  }
#pragma unroll 1
  for (int index = 0; index < chain.link_count; ++index) {
    const Link link = chain.links[index];
    float operands[per_thread];
#pragma unroll
    for (int item = 0; item < per_thread; ++item) {
      operands[item] = link.scalar;
#pragma unroll
      for (int input = 0; input < Inputs; ++input) {
        operands[item] = link.input == input ? inputs[input][item] : operands[item];
      }
    }
    if (Rare && is_rare(link.function)) {
      apply_rare_to_all(link.function, values, operands);
    } else {
      apply_to_all(link.function, values, operands);
    }
  }
}

// Whether the operand is whole, aligned vectors of FP16 along that axis.
inline bool holds_vectors(const Chain& chain, const ChainOperand& operand, int axis) {
  for (int other = 0; other < chain.rank; ++other) {
    if (other != axis && operand.strides[other] % vector_width != 0) {
      return false;
    }
  }
  return operand.element == Element::f16 && operand.strides[axis] == 1 &&
         chain.shape[axis] % vector_width == 0 && is_aligned(operand.data);
}

}  // namespace saccade::kernels
