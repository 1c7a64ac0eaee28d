#include <algorithm>
#include <utility>

#include "kernels/layers/chain.h"
#include "kernels/layers/links.cuh"

namespace saccade::kernels {
namespace {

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

template <int Inputs, int Count>
__device__ void locate(const Walk& walk, unsigned (&indices)[Count],
                       Offsets<Inputs> (&offsets)[Count]) {
#pragma unroll 1
  for (int axis = 0; axis < walk.chain.rank; ++axis) {
#pragma unroll
    for (int item = 0; item < Count; ++item) {
      const int position = walk.sizes[axis].peel(indices[item]);
      offsets[item].output += position * walk.chain.output.strides[axis];
#pragma unroll
      for (int input = 0; input < Inputs; ++input) {
        offsets[item].inputs[input] += position * walk.chain.inputs[input].strides[axis];
      }
    }
  }
}

// With `Spread`, the last input has one number, of either element, for each vector.
template <int Inputs, bool Rare, bool Spread = false>
__global__ void chain_vectors(const __grid_constant__ Walk walk) {
  follow_previous_kernel();
  if (thread_index() >= walk.count) {
    return;
  }
  unsigned index[] = {thread_index()};
  Offsets<Inputs> located[1];
  locate(walk, index, located);
  const Offsets<Inputs>& offsets = located[0];
  float operands[Inputs + 1][per_thread] = {};
#pragma unroll
  for (int input = 0; input < (Spread ? Inputs - 1 : Inputs); ++input) {
    load_floats(static_cast<const __half*>(walk.chain.inputs[input].data) + offsets.inputs[input],
                operands[input]);
  }
  if constexpr (Spread) {
    with_data(walk.chain.inputs[Inputs - 1], [&](const auto* data) {
      const float number = data[offsets.inputs[Inputs - 1]];
#pragma unroll
      for (float& operand : operands[Inputs - 1]) {
        operand = number;
      }
    });
  }
  float values[per_thread];
  apply_links<Inputs, Rare>(walk.chain, operands, values);
  store_floats(static_cast<__half*>(walk.chain.output.data) + offsets.output, values);
}

template <int Inputs, bool Rare>
__global__ void chain_elements(const __grid_constant__ Walk walk) {
  follow_previous_kernel();
  const unsigned first = blockIdx.x * block_threads * per_thread + threadIdx.x;
  unsigned indices[per_thread];
#pragma unroll
  for (int item = 0; item < per_thread; ++item) {
    indices[item] = min(first + item * block_threads, walk.count - 1);
  }
  Offsets<Inputs> offsets[per_thread];
  locate(walk, indices, offsets);
  float operands[Inputs + 1][per_thread] = {};
#pragma unroll
  for (int input = 0; input < Inputs; ++input) {
    with_data(walk.chain.inputs[input], [&](const auto* data) {
#pragma unroll
      for (int item = 0; item < per_thread; ++item) {
        operands[input][item] = data[offsets[item].inputs[input]];
      }
    });
  }
  float values[per_thread];
  apply_links<Inputs, Rare>(walk.chain, operands, values);
  with_data(walk.chain.output, [&](auto* data) {
#pragma unroll
    for (int item = 0; item < per_thread; ++item) {
      if (first + item * block_threads < walk.count) {
        data[offsets[item].output] = values[item];
      }
    }
  });
}

// A thread reads one vector, and writes its elements `stride` apart, each next to its neighbours'.
__global__ void chain_turned_vectors(const __grid_constant__ Walk walk, int stride) {
  follow_previous_kernel();
  if (thread_index() >= walk.count) {
    return;
  }
  unsigned index[] = {thread_index()};
  Offsets<1> offsets[1];
  locate(walk, index, offsets);
  float operands[2][per_thread] = {};
  load_floats(static_cast<const __half*>(walk.chain.inputs[0].data) + offsets[0].inputs[0],
              operands[0]);
  float values[per_thread];
  apply_links<1, false>(walk.chain, operands, values);
  with_data(walk.chain.output, [&](auto* data) {
#pragma unroll
    for (int item = 0; item < per_thread; ++item) {
      data[offsets[0].output + item * stride] = values[item];
    }
  });
}

// A chain with one input, whose adjacent elements lie `across` while the output's lie `along`.
struct Transposition {
  static constexpr int tile_across = 32;
  static constexpr int tile_along = block_threads * per_thread / tile_across;

  Walk planes;  // Over the other axes.
  int across = 0;
  int along = 0;
  int input_stride = 0;   // Along.
  int output_stride = 0;  // Across.
  Divisor tiles_across;
  Divisor tiles_along;
};

// A block turns a tile in shared memory, so that both its reads and its writes are adjacent.
__global__ void chain_tiles(const __grid_constant__ Transposition turn) {
  follow_previous_kernel();
  constexpr int width = Transposition::tile_across;
  constexpr int height = Transposition::tile_along;
  __shared__ float tile[height][width + 1];
  unsigned index[] = {blockIdx.x};
  const int left = turn.tiles_across.peel(index[0]) * width;
  const int top = turn.tiles_along.peel(index[0]) * height;
  Offsets<1> plane[1];
  locate(turn.planes, index, plane);
  const Chain& chain = turn.planes.chain;
  const auto place = [](int item) { return item * block_threads + static_cast<int>(threadIdx.x); };

  float operands[2][per_thread] = {};
  with_data(chain.inputs[0], [&](const auto* data) {
#pragma unroll
    for (int item = 0; item < per_thread; ++item) {
      const int x = left + place(item) % width;
      const int y = top + place(item) / width;
      if (x < turn.across && y < turn.along) {
        operands[0][item] = data[plane[0].inputs[0] + y * turn.input_stride + x];
      }
    }
  });
  float values[per_thread];
  apply_links<1, false>(chain, operands, values);
#pragma unroll
  for (int item = 0; item < per_thread; ++item) {
    tile[place(item) / width][place(item) % width] = values[item];
  }
  __syncthreads();
  with_data(chain.output, [&](auto* data) {
#pragma unroll
    for (int item = 0; item < per_thread; ++item) {
      const int x = place(item) / height;
      const int y = place(item) % height;
      if (left + x < turn.across && top + y < turn.along) {
        data[plane[0].output + (left + x) * turn.output_stride + top + y] = tile[y][x];
      }
    }
  });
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

// Launches nothing, and says so, unless the chain transposes and can fill most of a tile.
bool launch_transposing(Chain chain, gpu::StreamView stream) {
  constexpr int shortest = 16;
  const int along = chain.rank - 1;
  const auto& strides = chain.inputs[0].strides;
  const auto across =
      static_cast<int>(std::find(strides.begin(), strides.begin() + along, 1) - strides.begin());
  if (chain.input_count != 1 || across == along || chain.output.strides[along] != 1 ||
      std::min({chain.shape[across], chain.shape[along], strides[along]}) < shortest) {
    return false;
  }
  if (holds_vectors(chain, chain.inputs[0], across)) {
    const int stride = chain.output.strides[across];
    chain.shape[across] /= vector_width;
    chain.inputs[0].strides[across] *= vector_width;
    chain.output.strides[across] *= vector_width;
    const Walk walk = make_walk(chain, 1);
    launch_dependent(chain_turned_vectors, blocks_for(walk.count), block_threads, 0, stream, walk,
                     stride);
    return true;
  }
  Transposition turn;
  turn.across = std::exchange(chain.shape[across], 1);
  turn.along = std::exchange(chain.shape[along], 1);
  turn.input_stride = strides[along];
  turn.output_stride = chain.output.strides[across];
  turn.planes = make_walk(chain, 1);
  const unsigned columns = blocks_for(turn.across, Transposition::tile_across);
  const unsigned rows = blocks_for(turn.along, Transposition::tile_along);
  turn.tiles_across = Divisor(static_cast<int>(columns));
  turn.tiles_along = Divisor(static_cast<int>(rows));
  launch_dependent(chain_tiles, turn.planes.count * rows * columns, block_threads, 0, stream, turn);
  return true;
}

template <bool Rare>
void launch(const Chain& chain, gpu::StreamView stream) {
  using Kernels = std::array<void (*)(Walk), max_chain_inputs + 1>;
  const auto fits = [&](const ChainOperand& operand) {
    return holds_vectors(chain, operand, chain.rank - 1);
  };
  const bool writes_vectors = fits(chain.output);
  if (writes_vectors &&
      std::all_of(chain.inputs.begin(), chain.inputs.begin() + chain.input_count, fits)) {
    const Kernels kernels{chain_vectors<0, false>, chain_vectors<1, Rare>, chain_vectors<2, Rare>,
                          chain_vectors<3, Rare>};
    const Walk walk = make_walk(chain, vector_width);
    launch_dependent(kernels[chain.input_count], blocks_for(walk.count), block_threads, 0, stream,
                     walk);
  } else if (!Rare && writes_vectors && chain.input_count == 2 && fits(chain.inputs[0]) &&
             chain.inputs[1].strides[chain.rank - 1] == 0) {
    const Walk walk = make_walk(chain, vector_width);
    launch_dependent(chain_vectors<2, false, true>, blocks_for(walk.count), block_threads, 0,
                     stream, walk);
  } else if (Rare || !launch_transposing(chain, stream)) {
    const Kernels kernels{chain_elements<0, false>, chain_elements<1, Rare>,
                          chain_elements<2, Rare>, chain_elements<3, Rare>};
    const Walk walk = make_walk(chain, 1);
    const unsigned blocks = blocks_for(walk.count, block_threads * per_thread);
    launch_dependent(kernels[chain.input_count], blocks, block_threads, 0, stream, walk);
  }
}

}  // namespace

void launch_chain(const Chain& chain, gpu::StreamView stream) {
  const bool rare = std::any_of(chain.links.begin(), chain.links.begin() + chain.link_count,
                                [](const Link& link) { return is_rare(link.function); });
  (rare ? launch<true> : launch<false>)(chain, stream);
  gpu::check(cudaGetLastError(), "launch an elementwise layer");
}

}  // namespace saccade::kernels
