#include <algorithm>
#include <cfloat>

#include "compute/routine_code.h"
#include "kernels/layers/routines.h"
#include "kernels/vectors.cuh"

namespace saccade::kernels {
namespace {

struct Walk {
  RoutineOperands operands;
  Divisor sizes[max_routine_rank];
  unsigned positions = 1;
};

// An operand at one position.
struct Cursor {
  __device__ int size(int axis) const { return operand->own_sizes[axis]; }

  __device__ float operator()(int i = 0, int j = 0, int k = 0) const {
    const auto& strides = operand->own_strides;
    const int at = offset + i * strides[0] + j * strides[1] + k * strides[2];
    return with_data(*operand, [at](const auto* data) { return static_cast<float>(data[at]); });
  }

  __device__ void set(float value, int i = 0) const {
    const int at = offset + i * operand->own_strides[0];
    with_data(*operand, [at, value](auto* data) { data[at] = value; });
  }

  const RoutineOperand* operand;
  int offset;
};

struct Position {
  __device__ Position(const Walk& walk, unsigned index) : out{&walk.operands.output, 0} {
#pragma unroll
    for (int input = 0; input < max_routine_inputs; ++input) {
      in[input] = {&walk.operands.inputs[input], 0};
    }
#pragma unroll 1
    for (int axis = walk.operands.rank - 1; axis >= 0; --axis) {
      const int along = walk.sizes[axis].peel(index);
      out.offset += along * out.operand->strides[axis];
#pragma unroll
      for (int input = 0; input < max_routine_inputs; ++input) {
        in[input].offset += along * in[input].operand->strides[axis];
      }
    }
  }

  Cursor in[max_routine_inputs];
  Cursor out;
};

struct Warp {
  static constexpr int size = 32;

  __device__ Warp() : rank(static_cast<int>(threadIdx.x % size)) {}

  __device__ float exchange(float value, int distance) const {
    return __shfl_xor_sync(~0U, value, distance);
  }

  __device__ std::uint64_t exchange(std::uint64_t value, int distance) const {
    const unsigned high = __shfl_xor_sync(~0U, static_cast<unsigned>(value >> 32), distance);
    return std::uint64_t{high} << 32 | __shfl_xor_sync(~0U, static_cast<unsigned>(value), distance);
  }

  int rank;
};

template <typename Kind, typename Team>
__global__ void run_positions(Kind kind, const __grid_constant__ Walk walk) {
  follow_previous_kernel();
  const unsigned index = blockIdx.x * (block_threads / Team::size) + threadIdx.x / Team::size;
  if (index < walk.positions) {
    const Position position(walk, index);
    run(kind, position.in, position.out, Team());
  }
}

// As `run` does it, but reading each FP16 row once and in vectors.
__global__ void expect_vectors(const __grid_constant__ Walk walk) {
  follow_previous_kernel();
  if (thread_index() >= walk.positions) {
    return;
  }
  const Position position(walk, thread_index());
  const Cursor& row = position.in[0];
  // Not minus infinity, which masked elements would be subtracted from.
  float largest = -FLT_MAX;
  float total = 0;
  float sum = 0;
  for (int first = 0; first < row.size(0); first += vector_width) {
    float values[vector_width];
    load_floats(static_cast<const __half*>(row.operand->data) + row.offset + first, values);
    const float before = largest;
#pragma unroll
    for (const float value : values) {
      largest = fmaxf(largest, value);
    }
    total *= __expf(before - largest);
    sum *= __expf(before - largest);
#pragma unroll
    for (int item = 0; item < vector_width; ++item) {
      const float share = __expf(values[item] - largest);
      total += share;
      sum += share * position.in[1](first + item);
    }
  }
  position.out.set(sum / total);
}

// Whether the first own axis is whole, aligned vectors of FP16.
bool holds_vectors(const RoutineOperand& operand) {
  return operand.element == Element::f16 && operand.own_strides[0] == 1 &&
         operand.own_sizes[0] % vector_width == 0 && is_aligned(operand.data) &&
         std::all_of(operand.strides.begin(), operand.strides.end(),
                     [](int stride) { return stride % vector_width == 0; });
}

constexpr int top_k_threads = 1024;

// One block takes a row. It finds a key that exactly k keys reach, a byte at a time from the top,
// then collects those and ranks them among themselves.
__global__ void __launch_bounds__(top_k_threads)
    long_top_k(TopK top, const __grid_constant__ Walk walk) {
  follow_previous_kernel();
  constexpr int digits = 256;
  __shared__ std::uint64_t chosen[max_top_k];
  __shared__ int counts[digits];
  __shared__ int found_digit;
  __shared__ int found_wanted;
  __shared__ int chosen_count;

  const Position position(walk, blockIdx.x);
  const Cursor& row = position.in[0];
  const int k = position.out.size(0);
  const auto thread = static_cast<int>(threadIdx.x);
  if (thread == 0) {
    chosen_count = 0;
  }
  std::uint64_t least = 0;  // The bytes found so far, and zeros below.
  int wanted = k;           // Of the keys that start with those bytes.
  for (int shift = 56; shift >= 0 && wanted > 0; shift -= 8) {
    if (thread < digits) {
      counts[thread] = 0;
    }
    __syncthreads();
    for (int index = thread; index < row.size(0); index += top_k_threads) {
      const std::uint64_t digit = (rank_key(top, row(index), index) ^ least) >> shift;
      if (digit < digits) {
        atomicAdd(&counts[digit], 1);
      }
    }
    __syncthreads();
    if (thread < digits && counts[thread] > 0) {
      int missing = wanted;
      for (int digit = thread + 1; digit < digits; ++digit) {
        missing -= counts[digit];
      }
      if (missing > 0 && missing <= counts[thread]) {
        found_digit = thread;
        found_wanted = missing == counts[thread] ? 0 : missing;
      }
    }
    __syncthreads();
    least |= static_cast<std::uint64_t>(found_digit) << shift;
    wanted = found_wanted;
  }
  for (int index = thread; index < row.size(0); index += top_k_threads) {
    const std::uint64_t key = rank_key(top, row(index), index);
    if (key >= least) {
      chosen[atomicAdd(&chosen_count, 1)] = key;
    }
  }
  __syncthreads();
  for (int index = thread; index < k; index += top_k_threads) {
    int better = 0;
    for (int other = 0; other < k; ++other) {
      better += chosen[other] > chosen[index] ? 1 : 0;
    }
    position.out.set(index_in(chosen[index]), better);
  }
}

// A warp reads adjacent elements together. Where they lie apart, it pays only while lone threads
// would leave the card idle.
bool suits_warps(const Walk& walk) {
  constexpr unsigned few_positions = 1 << 15;
  const RoutineOperand& data = walk.operands.inputs[0];
  return data.own_sizes[0] >= Warp::size / 2 &&
         (data.own_strides[0] == 1 || walk.positions < few_positions);
}

template <typename Kind>
void launch(Kind kind, const Walk& walk, gpu::StreamView stream) {
  if constexpr (std::is_same_v<Kind, TopK>) {
    if (walk.operands.output.own_sizes[0] > 1 &&
        walk.operands.inputs[0].own_sizes[0] > max_short_row) {
      launch_dependent(long_top_k, walk.positions, top_k_threads, 0, stream, kind, walk);
      return;
    }
  }
  if (std::is_same_v<Kind, Expect> && holds_vectors(walk.operands.inputs[0])) {
    launch_dependent(expect_vectors, blocks_for(walk.positions), block_threads, 0, stream, walk);
    return;
  }
  if constexpr (spreads<Kind>) {
    if (suits_warps(walk)) {
      const unsigned blocks = blocks_for(walk.positions, block_threads / Warp::size);
      launch_dependent(run_positions<Kind, Warp>, blocks, block_threads, 0, stream, kind, walk);
      return;
    }
  }
  launch_dependent(run_positions<Kind, Solo>, blocks_for(walk.positions), block_threads, 0, stream,
                   kind, walk);
}

}  // namespace

void launch_routine(const Routine& routine, const RoutineOperands& operands,
                    gpu::StreamView stream) {
  Walk walk{operands, {}};
  for (int axis = 0; axis < operands.rank; ++axis) {
    walk.sizes[axis] = Divisor(operands.shape[axis]);
    walk.positions *= operands.shape[axis];
  }
  std::visit([&](auto kind) { launch(kind, walk, stream); }, routine);
  gpu::check(cudaGetLastError(), "launch a routine");
}

}  // namespace saccade::kernels
