#include <algorithm>

#include "kernels/layers/links.cuh"
#include "kernels/layers/splice.h"

namespace saccade::kernels {
namespace {

constexpr int tile_rows = 32;
constexpr int most_threads = 512;

struct Part {
  Chain chain;
  int first_column = 0;
  int first_piece = 0;  // A piece is up to a vector's columns.
  bool in_vectors[max_splice_inputs] = {};
};

struct Tiling {
  Part parts[max_splice_parts];
  int part_count = 0;
  int pieces = 0;
  int columns = 0;
  unsigned rows = 1;
  Divisor sizes[max_chain_rank];
  Divisor row_length;
};

__device__ void load_piece(const ChainOperand& operand, bool in_vectors, int offset, int stride,
                           int count, float (&values)[per_thread]) {
  if (in_vectors) {
    load_floats(static_cast<const __half*>(operand.data) + offset, values);
    return;
  }
  with_data(operand, [&](const auto* data) {
#pragma unroll
    for (int item = 0; item < per_thread; ++item) {
      if (item < count) {
        values[item] = data[offset + item * stride];
      }
    }
  });
}

// A block gathers whole rows in shared memory, a lane for each row and a warp for each piece, and
// then writes them out in order.
__global__ void __launch_bounds__(most_threads) splice_rows(const __grid_constant__ Tiling tiling) {
  extern __shared__ float tile[];
  __shared__ int row_offsets[tile_rows];
  follow_previous_kernel();
  const unsigned top = blockIdx.x * tile_rows;
  const int row = threadIdx.x % tile_rows;
  for (int piece = threadIdx.x / tile_rows; piece < tiling.pieces;
       piece += blockDim.x / tile_rows) {
    int index = tiling.part_count - 1;
    while (tiling.parts[index].first_piece > piece) {
      --index;
    }
    const Part& part = tiling.parts[index];
    const Chain& chain = part.chain;
    const int last = chain.rank - 1;
    const int column = (piece - part.first_piece) * per_thread;
    const int count = chain.shape[last] - column;
    int offsets[max_splice_inputs] = {};
    int output = 0;
    unsigned rest = min(top + row, tiling.rows - 1);
#pragma unroll 1
    for (int axis = last - 1; axis >= 0; --axis) {
      const int position = tiling.sizes[axis].peel(rest);
      output += position * chain.output.strides[axis];
#pragma unroll
      for (int input = 0; input < max_splice_inputs; ++input) {
        offsets[input] += position * chain.inputs[input].strides[axis];
      }
    }
    if (piece == 0) {
      row_offsets[row] = output;
    }
    float operands[max_splice_inputs + 1][per_thread] = {};
#pragma unroll
    for (int input = 0; input < max_splice_inputs; ++input) {
      const int stride = chain.inputs[input].strides[last];
      if (input < chain.input_count) {
        load_piece(chain.inputs[input], part.in_vectors[input], offsets[input] + column * stride,
                   stride, count, operands[input]);
      }
    }
    float values[per_thread];
    apply_links<max_splice_inputs, false>(chain, operands, values);
#pragma unroll
    for (int item = 0; item < per_thread; ++item) {
      if (item < count) {
        tile[row * tiling.columns + part.first_column + column + item] = values[item];
      }
    }
  }
  __syncthreads();
  const unsigned elements = min(tiling.rows - top, unsigned{tile_rows}) * tiling.columns;
  with_data(tiling.parts[0].chain.output, [&](auto* data) {
#pragma unroll 4
    for (unsigned element = threadIdx.x; element < elements; element += blockDim.x) {
      unsigned line = element;
      const int column = tiling.row_length.peel(line);
      data[row_offsets[line] + column] = tile[element];
    }
  });
}

}  // namespace

void launch_splice(const Splice& splice, gpu::StreamView stream) {
  Tiling tiling;
  const int last = splice.parts[0].rank - 1;
  for (; tiling.part_count < splice.part_count; ++tiling.part_count) {
    const Chain& chain = splice.parts[tiling.part_count];
    Part& part = tiling.parts[tiling.part_count] = {chain, tiling.columns, tiling.pieces};
    for (int input = 0; input < chain.input_count; ++input) {
      part.in_vectors[input] = holds_vectors(chain, chain.inputs[input], last);
    }
    tiling.columns += chain.shape[last];
    tiling.pieces += static_cast<int>(blocks_for(chain.shape[last], per_thread));
  }
  for (int axis = 0; axis < last; ++axis) {
    tiling.sizes[axis] = Divisor(splice.parts[0].shape[axis]);
    tiling.rows *= splice.parts[0].shape[axis];
  }
  tiling.row_length = Divisor(tiling.columns);
  launch_dependent(splice_rows, blocks_for(tiling.rows, tile_rows),
                   std::min(tiling.pieces * tile_rows, most_threads),
                   sizeof(float) * tile_rows * tiling.columns, stream, tiling);
  gpu::check(cudaGetLastError(), "launch elementwise layers");
}

}  // namespace saccade::kernels
