#include <algorithm>

#include "kernels/layers/attention.h"
#include "kernels/vectors.cuh"

// A warp takes 16 queries through all the keys, a tile at a time, and rescales its sums whenever
// the largest score grows. In the tensor cores' fragments, a thread holds two adjacent columns out
// of each eight, in the rows lane / 4 and lane / 4 + 8.
namespace saccade::kernels {
namespace {

constexpr int threads = 128;
constexpr int block_queries = threads / 32 * 16;
constexpr int tile_keys = 64;

// sums[16 x 8] += left[16 x 16] x right[16 x 8]
__device__ void multiply(float (&sums)[4], const unsigned (&left)[4], unsigned top,
                         unsigned bottom) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(top), "r"(bottom));
#else
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(left[2 * half]), "r"(left[2 * half + 1]), "r"(half == 0 ? top : bottom));
  }
#endif
}

// Four 8x8 matrices, of which each lane names one row.
template <bool Turned>
__device__ void load_matrices(const __half* row, unsigned (&parts)[4]) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(row));
  // NOLINTNEXTLINE(bugprone-branch-clone): it does not compare the instructions.
  if constexpr (Turned) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(parts[0]), "=r"(parts[1]), "=r"(parts[2]), "=r"(parts[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(parts[0]), "=r"(parts[1]), "=r"(parts[2]), "=r"(parts[3])
                 : "r"(address)
                 : "memory");
  }
}

__device__ unsigned pack(float low, float high) {
  const __half2 pair = __floats2half2_rn(low, high);
  unsigned bits = 0;
  memcpy(&bits, static_cast<const void*>(&pair), sizeof bits);
  return bits;
}

// Rows on their way to shared memory, which wait in registers while the tile before them is used.
template <int Width>
class Tile {
 public:
  // The padding spreads a matrix's rows over the banks.
  using Shared = __half[tile_keys][Width + vector_width];

  // Rows past the end repeat the last one. They get no share, but must be finite.
  __device__ void fetch(const __half* rows, int stride, int first, int count) {
#pragma unroll
    for (int item = 0; item < items; ++item) {
      vectors_[item] = load_vector(rows + min(first + row(item), count - 1) * stride + column());
    }
  }

  __device__ void store(Shared& shared) const {
#pragma unroll
    for (int item = 0; item < items; ++item) {
      store_vector(&shared[row(item)][column()], vectors_[item]);
    }
  }

 private:
  static constexpr int across = Width / vector_width;
  static constexpr int items = tile_keys * across / threads;

  __device__ static int row(int item) { return (item * threads + threadIdx.x) / across; }
  __device__ static int column() { return threadIdx.x % across * vector_width; }

  HalfVector vectors_[items];
};

// One of a thread's two rows, which four adjacent lanes share.
struct RunningSoftmax {
  // Turns the row's scores, in powers of two, into shares of the new largest one.
  template <int Parts>
  __device__ void add(int row, float (&scores)[tile_keys / 8][4], float (&sums)[Parts][4]) {
    const float before = largest;
#pragma unroll
    for (const auto& part : scores) {
      largest = fmaxf(largest, fmaxf(part[2 * row], part[2 * row + 1]));
    }
    largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, 1));
    largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, 2));
    const float shrink = exp2f(before - largest);
    total *= shrink;
#pragma unroll
    for (auto& part : sums) {
      part[2 * row] *= shrink;
      part[2 * row + 1] *= shrink;
    }
#pragma unroll
    for (auto& part : scores) {
      part[2 * row] = exp2f(part[2 * row] - largest);
      part[2 * row + 1] = exp2f(part[2 * row + 1] - largest);
      total += part[2 * row] + part[2 * row + 1];
    }
  }

  __device__ float finish() {
    total += __shfl_xor_sync(~0U, total, 1);
    total += __shfl_xor_sync(~0U, total, 2);
    return 1 / total;
  }

  float largest = -INFINITY;
  float total = 0;
};

template <int Width>
__device__ void score(const unsigned (&queries)[Width / 16][4],
                      const typename Tile<Width>::Shared& keys, float (&scores)[tile_keys / 8][4]) {
  const unsigned lane = threadIdx.x % 32;
#pragma unroll
  for (int part = 0; part < tile_keys / 8; ++part) {
#pragma unroll
    for (int depth = 0; depth < Width / 16; depth += 2) {
      unsigned right[4];
      load_matrices<false>(&keys[8 * part + lane % 8][16 * depth + lane / 8 * 8], right);
      multiply(scores[part], queries[depth], right[0], right[1]);
      multiply(scores[part], queries[depth + 1], right[2], right[3]);
    }
  }
}

template <int Width>
__device__ void mix(const float (&shares)[tile_keys / 8][4],
                    const typename Tile<Width>::Shared& values, float (&sums)[Width / 8][4]) {
  const unsigned lane = threadIdx.x % 32;
#pragma unroll
  for (int depth = 0; depth < tile_keys / 16; ++depth) {
    const auto& near = shares[2 * depth];
    const auto& far = shares[2 * depth + 1];
    const unsigned left[] = {pack(near[0], near[1]), pack(near[2], near[3]), pack(far[0], far[1]),
                             pack(far[2], far[3])};
#pragma unroll
    for (int part = 0; part < Width / 8; part += 2) {
      unsigned right[4];
      load_matrices<true>(&values[16 * depth + lane % 16][8 * part + lane / 16 * 8], right);
      multiply(sums[part], left, right[0], right[1]);
      multiply(sums[part + 1], left, right[2], right[3]);
    }
  }
}

template <int KeyWidth, int ValueWidth>
__global__ void __launch_bounds__(threads)
    attend(const __grid_constant__ Attention layer, Divisor blocks_per_head, Divisor heads) {
  __shared__ alignas(16) typename Tile<KeyWidth>::Shared keys;
  __shared__ alignas(16) typename Tile<ValueWidth>::Shared values;
  follow_previous_kernel();
  unsigned sample = blockIdx.x;
  const int first_row =
      blocks_per_head.peel(sample) * block_queries + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
  const int head = heads.peel(sample);
  const int column = threadIdx.x % 4 * 2;
  const auto start = [&](const Heads& of) {
    return static_cast<__half*>(of.data) + static_cast<int>(sample) * of.sample_stride +
           head * of.head_stride;
  };
  Tile<KeyWidth> next_keys;
  Tile<ValueWidth> next_values;
  const auto fetch = [&](int first) {
    next_keys.fetch(start(layer.keys), layer.keys.row_stride, first, layer.key_count);
    next_values.fetch(start(layer.values), layer.values.row_stride, first, layer.key_count);
  };
  fetch(0);
  unsigned queries[KeyWidth / 16][4];
#pragma unroll
  for (int part = 0; part < KeyWidth / 4; ++part) {
    const int row = min(first_row + part % 2 * 8, layer.query_count - 1);
    queries[part / 4][part % 4] = *reinterpret_cast<const unsigned*>(
        start(layer.queries) + row * layer.queries.row_stride + part / 2 * 8 + column);
  }

  const float scale = layer.scale * 1.442695041F;
  RunningSoftmax rows[2];
  float sums[ValueWidth / 8][4] = {};
  for (int first = 0; first < layer.key_count; first += tile_keys) {
    __syncthreads();
    next_keys.store(keys);
    next_values.store(values);
    __syncthreads();
    fetch(first + tile_keys);
    float scores[tile_keys / 8][4] = {};
    score<KeyWidth>(queries, keys, scores);
    const int left = layer.key_count - first - column;
#pragma unroll
    for (int item = 0; item < tile_keys / 2; ++item) {
      float& one = scores[item / 4][item % 4];
      one = item / 4 * 8 + item % 2 < left ? one * scale : -INFINITY;
    }
    rows[0].add(0, scores, sums);
    rows[1].add(1, scores, sums);
    mix<ValueWidth>(scores, values, sums);
  }

#pragma unroll
  for (int row = 0; row < 2; ++row) {
    const float factor = rows[row].finish();
    if (first_row + 8 * row < layer.query_count) {
      __half* const output = start(layer.output) + (first_row + 8 * row) * layer.output.row_stride;
#pragma unroll
      for (int part = 0; part < ValueWidth / 8; ++part) {
        *reinterpret_cast<unsigned*>(output + 8 * part + column) =
            pack(sums[part][2 * row] * factor, sums[part][2 * row + 1] * factor);
      }
    }
  }
}

template <int Index>
constexpr auto kernel_for = attend<attention_widths[Index].key, attention_widths[Index].value>;

}  // namespace

void launch_attention(const Attention& attention, gpu::StreamView stream) {
  const std::array<void (*)(Attention, Divisor, Divisor), attention_widths.size()> kernels{
      kernel_for<0>, kernel_for<1>, kernel_for<2>};
  const auto kernel =
      kernels.at(std::find(attention_widths.begin(), attention_widths.end(), attention.widths) -
                 attention_widths.begin());
  const unsigned blocks = blocks_for(attention.query_count, block_queries);
  launch_dependent(kernel, blocks * attention.heads * attention.samples, threads, 0, stream,
                   attention, Divisor(static_cast<int>(blocks)), Divisor(attention.heads));
  gpu::check(cudaGetLastError(), "launch an attention layer");
}

}  // namespace saccade::kernels
