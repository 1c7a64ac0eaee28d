#include <cuda_pipeline_primitives.h>

#include <algorithm>

#include "kernels/conv/warp.cuh"
#include "kernels/layers/attention.h"
#include "kernels/layers/online_softmax.cuh"
#include "kernels/mma.cuh"

// For every GPU. A warp takes 16 queries through all the keys, a few at a time.
namespace saccade::kernels {
namespace {

constexpr int tile_keys = 64;  // In shared memory at once.
constexpr int step_keys = 32;  // In registers at once.
constexpr int most_warps = 8;
constexpr float lowest_bias = -1e30F;

// The pitch spreads what a warp reads at once over the banks.
template <int Width, int Pitch>
struct alignas(16) Tile {
  // Rows past the end repeat the last one. They get no share, but must be finite.
  __device__ void start_copy(const __half* from, int stride, int first, int count) {
    constexpr int across = Width / vector_width;
    const int column = threadIdx.x % across * vector_width;
    for (int row = threadIdx.x / across; row < tile_keys; row += blockDim.x / across) {
      __pipeline_memcpy_async(&rows[row][column],
                              from + (min(first + row, count - 1) * stride + column),
                              sizeof(HalfVector));
    }
  }

  __half rows[tile_keys][Pitch];
};

template <int KeyWidth, int ValueWidth, bool Biased>
class Warp {
 public:
  using Keys = Tile<KeyWidth, KeyWidth == 64 ? 96 : KeyWidth>;
  using Values = Tile<ValueWidth, ValueWidth + vector_width>;

  // A product may take its terms in any order, so queries and keys are both read in whole vectors.
  __device__ Warp(const Attention& layer, int first_query, const __half* queries, const float* bias)
      : layer_(layer), first_row_(first_query + threadIdx.x % 32 / 4), bias_(bias) {
#pragma unroll
    for (int depth = 0; depth < KeyWidth / 32; ++depth) {
      const auto load = [&](int half) {
        return *reinterpret_cast<const uint4*>(queries + row(half) * layer.queries.row_stride +
                                               depth * 32 + threadIdx.x % 4 * vector_width);
      };
      const uint4 upper = load(0);
      const uint4 lower = load(1);
      const unsigned both[]{upper.x, lower.x, upper.y, lower.y, upper.z, lower.z, upper.w, lower.w};
      memcpy(queries_[2 * depth], both, sizeof both);
    }
  }

  // `place` is that of the key `first` in the tiles.
  __device__ void step(const Keys& keys, const Values& values, int place, int first) {
    Scores scores = {};
    score(keys, place, scores);
    if constexpr (Biased) {
      add_bias(first, scores);
    }
    if (first + step_keys > layer_.key_count) {
      mask_keys(scores, layer_.key_count - first);
    }
    softmax_.share(scores, Biased ? 1 : layer_.scale * log2_e);
    mix(scores, values, place);
  }

  __device__ void store(__half* output) {
    softmax_.store(output, layer_.output.row_stride, first_row_, layer_.query_count);
  }

 private:
  using Scores = float[step_keys / 8][4];

  __device__ int row(int half) const { return min(first_row_ + 8 * half, layer_.query_count - 1); }

  __device__ void score(const Keys& keys, int place, Scores& scores) const {
    const unsigned lane = threadIdx.x % 32;
#pragma unroll
    for (int item = 0; item < KeyWidth / 32 * step_keys / 8; ++item) {
      const int depth = item / (step_keys / 8);
      const int part = item % (step_keys / 8);
      const uint4 right = *reinterpret_cast<const uint4*>(
          &keys.rows[place + 8 * part + lane / 4][32 * depth + lane % 4 * vector_width]);
      multiply_16x8(scores[part], queries_[2 * depth], right.x, right.y);
      multiply_16x8(scores[part], queries_[2 * depth + 1], right.z, right.w);
    }
  }

  __device__ void add_bias(int first, Scores& scores) const {
#pragma unroll
    for (int item = 0; item < step_keys / 2; ++item) {
      const int key = first + threadIdx.x % 4 * 2 + item / 4 * 8 + item % 2;
      float& one = scores[item / 4][item % 4];
      const float bias =
          bias_[row(item / 2 % 2) * layer_.key_count + min(key, layer_.key_count - 1)];
      // A masked score is huge. Fused into the later subtraction, this product would differ from
      // the row's rounded level by enough to overflow the share.
      one = __fmul_rn(one * layer_.scale + fmaxf(bias, lowest_bias), log2_e);
    }
  }

  __device__ void mix(const Scores& shares, const Values& values, int place) {
    const unsigned lane = threadIdx.x % 32;
#pragma unroll
    for (int depth = 0; depth < step_keys / 16; ++depth) {
      unsigned left[4];
      pack_shares(shares, depth, left);
#pragma unroll
      for (int part = 0; part < ValueWidth / 8; part += 2) {
        unsigned right[4];
        load_matrices<true>(
            shared_address(&values.rows[place + 16 * depth + lane % 16][8 * part + lane / 16 * 8]),
            right);
        multiply_16x8(softmax_.sums[part], left, right[0], right[1]);
        multiply_16x8(softmax_.sums[part + 1], left, right[2], right[3]);
      }
    }
  }

  const Attention& layer_;
  int first_row_;
  const float* bias_;
  unsigned queries_[KeyWidth / 16][4];
  OnlineSoftmax<ValueWidth> softmax_;
};

template <int KeyWidth, int ValueWidth, bool Biased>
__global__ void __launch_bounds__(32 * most_warps, 2)
    attend(const __grid_constant__ Attention layer, Divisor blocks_per_head, Divisor heads) {
  using Own = Warp<KeyWidth, ValueWidth, Biased>;
  __shared__ typename Own::Keys keys[2];
  __shared__ typename Own::Values values[2];
  follow_previous_kernel();
  unsigned sample = blockIdx.x;
  const int first_query = (blocks_per_head.peel(sample) * blockDim.x + threadIdx.x) / 32 * 16;
  const int head = heads.peel(sample);
  const auto start = [&](const Heads& of) {
    return static_cast<__half*>(of.data) + static_cast<int>(sample) * of.sample_stride +
           head * of.head_stride;
  };
  const auto fetch = [&](int first) {
    const int side = first / tile_keys % 2;
    keys[side].start_copy(start(layer.keys), layer.keys.row_stride, first, layer.key_count);
    values[side].start_copy(start(layer.values), layer.values.row_stride, first, layer.key_count);
    __pipeline_commit();
  };
  fetch(0);
  const int table = Biased ? sample % layer.windows * layer.heads + head : 0;
  Own warp(layer, first_query, start(layer.queries),
           layer.bias + table * layer.query_count * layer.key_count);
#pragma unroll 1
  for (int first = 0; first < layer.key_count; first += step_keys) {
    if (first % tile_keys == 0) {
      __pipeline_wait_prior(0);
      __syncthreads();
      if (first + tile_keys < layer.key_count) {
        fetch(first + tile_keys);
      }
    }
    if (first_query < layer.query_count) {
      const int side = first / tile_keys % 2;
      warp.step(keys[side], values[side], first % tile_keys, first);
    }
  }
  warp.store(start(layer.output));
}

template <bool Biased>
auto kernel_for(const AttentionWidths& wanted) {
  constexpr auto& widths = attention_widths;
  const std::array<void (*)(Attention, Divisor, Divisor), widths.size()> kernels{
      attend<widths[0].key, widths[0].value, Biased>,
      attend<widths[1].key, widths[1].value, Biased>,
      attend<widths[2].key, widths[2].value, Biased>};
  return kernels.at(std::find(widths.begin(), widths.end(), wanted) - widths.begin());
}

}  // namespace

void launch_attention(const Attention& attention, gpu::StreamView stream) {
  const unsigned warps = blocks_for(attention.query_count, 16);
  const unsigned blocks = blocks_for(warps, most_warps);
  launch_dependent(attention.bias != nullptr ? kernel_for<true>(attention.widths)
                                             : kernel_for<false>(attention.widths),
                   blocks * attention.heads * attention.samples,
                   32 * std::max(blocks_for(warps, static_cast<int>(blocks)), 2U), 0, stream,
                   attention, Divisor(static_cast<int>(blocks)), Divisor(attention.heads));
  gpu::check(cudaGetLastError(), "launch an attention layer");
}

}  // namespace saccade::kernels
