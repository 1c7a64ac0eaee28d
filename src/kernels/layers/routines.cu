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

// Adjacent lanes of a warp.
template <int Size>
struct Lanes {
  static constexpr int size = Size;

  __device__ Lanes() : rank(static_cast<int>(threadIdx.x % size)) {}

  __device__ float exchange(float value, int distance) const {
    return __shfl_xor_sync(~0U, value, distance);
  }

  __device__ std::uint64_t exchange(std::uint64_t value, int distance) const {
    const unsigned high = __shfl_xor_sync(~0U, static_cast<unsigned>(value >> 32), distance);
    return std::uint64_t{high} << 32 | __shfl_xor_sync(~0U, static_cast<unsigned>(value), distance);
  }

  int rank;
};

using Warp = Lanes<32>;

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

// As `run` does it, with a thread for each vector of channels. All taps are loaded before any is
// used.
__global__ void sample_vectors(GridSample sample, const __grid_constant__ Walk walk,
                               Divisor vectors) {
  constexpr int batch = 4;
  follow_previous_kernel();
  unsigned index = thread_index();
  const int channel = vectors.peel(index) * vector_width;
  if (index >= walk.positions) {
    return;
  }
  const Position position(walk, index);
  const Cursor& picture = position.in[0];
  const Cursor& grid = position.in[1];
  const auto& strides = picture.operand->own_strides;
  const __half* const data =
      static_cast<const __half*>(picture.operand->data) + picture.offset + channel;
  float sums[vector_width] = {};
  for (int first = 0; first < grid.size(1); first += batch) {
    float weights[4 * batch];
    HalfVector taps[4 * batch];
#pragma unroll
    for (int item = 0; item < batch; ++item) {
      const int point = min(first + item, grid.size(1) - 1);
      const Neighbours x = find_neighbours(sample, grid(0, point), picture.size(2));
      const Neighbours y = find_neighbours(sample, grid(1, point), picture.size(1));
      const float share = sample.weighted ? position.in[2](point) : 1;
#pragma unroll
      for (int corner = 0; corner < 4; ++corner) {
        const float weight = y.weight[corner / 2] * x.weight[corner % 2];
        const bool counts = weight != 0 && point == first + item;
        weights[4 * item + corner] = counts ? share * weight : 0;
        taps[4 * item + corner] = counts ? load_vector(data + y.index[corner / 2] * strides[1] +
                                                       x.index[corner % 2] * strides[2])
                                         : HalfVector{};
      }
    }
#pragma unroll
    for (int item = 0; item < 4 * batch * vector_width / 2; ++item) {
      const float2 pair = __half22float2(taps[item / 4].pairs[item % 4]);
      sums[item % 4 * 2] += weights[item / 4] * pair.x;
      sums[item % 4 * 2 + 1] += weights[item / 4] * pair.y;
    }
  }
  store_floats(static_cast<__half*>(position.out.operand->data) + position.out.offset + channel,
               sums);
}

constexpr int best_lanes = 4;

// As `run` does it, for dense rows of FP16. A few threads share the aligned vectors that hold one.
__global__ void best_of_vectors(const __grid_constant__ Walk walk) {
  follow_previous_kernel();
  const unsigned index = thread_index() / best_lanes;
  const Position position(walk, min(index, walk.positions - 1));
  const Cursor& row = position.in[0];
  const __half* const start = static_cast<const __half*>(row.operand->data) + row.offset;
  const auto before =
      static_cast<int>(reinterpret_cast<std::uintptr_t>(start) / sizeof(__half) % vector_width);
  const int length = row.size(0);
  float largest = -FLT_MAX;
  int place = -1;
#pragma unroll 3
  for (int first = threadIdx.x % best_lanes * vector_width - before; first < length;
       first += best_lanes * vector_width) {
    float values[vector_width];
    load_floats(start + first, values);
#pragma unroll
    for (int item = 0; item < vector_width; ++item) {
      if (static_cast<unsigned>(first + item) < static_cast<unsigned>(length) &&
          values[item] > largest) {
        largest = values[item];
        place = first + item;
      }
    }
  }
  for (int distance = best_lanes / 2; distance > 0; distance /= 2) {
    const float other = __shfl_xor_sync(~0U, largest, distance);
    const int other_place = __shfl_xor_sync(~0U, place, distance);
    if (other > largest || (other == largest && other_place < place)) {
      largest = other;
      place = other_place;
    }
  }
  if (const int lane = threadIdx.x % best_lanes; index < walk.positions && lane < 2) {
    position.out.set(lane == 0 ? largest : static_cast<float>(place), lane);
  }
}

// Whether the first own axis is whole, aligned vectors of FP16.
bool holds_vectors(const RoutineOperand& operand) {
  const auto is_whole = [](int stride) { return stride % vector_width == 0; };
  return operand.element == Element::f16 && operand.own_strides[0] == 1 &&
         operand.own_sizes[0] % vector_width == 0 && is_aligned(operand.data) &&
         std::all_of(operand.strides.begin(), operand.strides.end(), is_whole) &&
         std::all_of(operand.own_strides.begin() + 1, operand.own_strides.end(), is_whole);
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
  if (const RoutineOperand& data = walk.operands.inputs[0];
      std::is_same_v<Kind, Best> && data.element == Element::f16 && data.own_strides[0] == 1) {
    launch_dependent(best_of_vectors, blocks_for(std::int64_t{walk.positions} * best_lanes),
                     block_threads, 0, stream, walk);
    return;
  }
  if constexpr (std::is_same_v<Kind, GridSample>) {
    if (holds_vectors(walk.operands.inputs[0]) && holds_vectors(walk.operands.output)) {
      const int vectors = walk.operands.output.own_sizes[0] / vector_width;
      launch_dependent(sample_vectors, blocks_for(std::int64_t{walk.positions} * vectors, 128), 128,
                       0, stream, kind, walk, Divisor(vectors));
      return;
    }
  }
  if constexpr (std::is_same_v<Kind, Reduce>) {
    constexpr int few_terms = 128;
    if (const int terms = walk.operands.inputs[0].own_sizes[0]; terms >= 16 && terms <= few_terms) {
      launch_dependent(run_positions<Kind, Lanes<4>>, blocks_for(walk.positions, block_threads / 4),
                       block_threads, 0, stream, kind, walk);
      return;
    }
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
