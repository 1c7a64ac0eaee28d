#include <algorithm>

#include "kernels/conv/hopper.cuh"
#include "kernels/conv/tensor_maps.h"
#include "kernels/layers/attention.h"
#include "kernels/layers/online_softmax.cuh"

// A block stays on its multiprocessor, and takes up to 256 queries of one head at a turn. Each of
// four warpgroups has 64 of them. A fifth loads the queries, keys and values of the turns to come.
namespace saccade::kernels {
namespace {

using namespace hopper;

constexpr int groups = 4;
constexpr int tile = 64;  // Queries of a warpgroup, and keys of a stage.
constexpr int query_stages = 2;
constexpr int key_stages = 8;

struct Job {
  CUtensorMap queries;
  CUtensorMap keys;
  CUtensorMap values;
  Attention layer;
  int turn_queries;
  int turns;
  Divisor turns_per_head;
  Divisor heads;
};

constexpr int tile_bytes(int width) {
  return tile * width * static_cast<int>(sizeof(__half));
}

constexpr int shared_bytes(const AttentionWidths& widths) {
  return query_stages * groups * tile_bytes(widths.key) +
         key_stages * tile_bytes(widths.key + widths.value);
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

struct Turn {
  __device__ Turn(const Job& job, unsigned index)
      : first_query(job.turns_per_head.peel(index) * job.turn_queries),
        head(job.heads.peel(index)),
        sample(static_cast<int>(index)) {}

  int first_query;
  int head;
  int sample;
};

__device__ void load_turns(const Job& job, Cursor queries, Cursor keys) {
  const int width = job.layer.widths.key;
  prefetch_map(job.queries);
  prefetch_map(job.keys);
  prefetch_map(job.values);
  follow_previous_kernel();
  for (int index = blockIdx.x; index < job.turns; index += gridDim.x) {
    const Turn turn(job, index);
    await(queries.freed(), queries.parity ^ 1);
    expect_bytes(queries.filled(), job.turn_queries / tile * tile_bytes(width));
    load_box(queries.data(), job.queries, {0, turn.first_query, turn.head, turn.sample},
             queries.filled());
    queries.advance();
#pragma unroll 1
    for (int first = 0; first < job.layer.key_count; first += tile) {
      const int4 at{0, first, turn.head, turn.sample};
      await(keys.freed(), keys.parity ^ 1);
      expect_bytes(keys.filled(), keys.stage_bytes);
      load_box(keys.data(), job.keys, at, keys.filled());
      load_box(keys.data() + tile_bytes(width), job.values, at, keys.filled());
      keys.advance();
    }
  }
}

template <int Parts>
__device__ auto flat(float (&fragments)[Parts][4]) -> float (&)[4 * Parts] {
  return reinterpret_cast<float(&)[4 * Parts]>(fragments);
}

// Takes the stage's first `Keys` keys, of which `count` or all exist. `queries` and `stage` are
// addresses over 16.
template <int KeyWidth, int ValueWidth, int Keys>
__device__ void step(std::uint32_t queries, std::uint32_t stage, int count, float scale,
                     OnlineSoftmax<ValueWidth>& softmax) {
  float scores[Keys / 8][4] = {};
  pin(flat(scores));
  begin_products();
#pragma unroll
  for (int part = 0; part < KeyWidth / 8; part += 2) {
    multiply(flat(scores), describe<2 * KeyWidth>(queries + part),
             describe<2 * KeyWidth>(stage + part));
  }
  commit_products();
  await_products<0>();
  pin(flat(scores));
  if (count < Keys) {
    mask_keys(scores, count);
  }
  softmax.share(scores, scale);
  unsigned shares[Keys / 16][4];
#pragma unroll
  for (int depth = 0; depth < Keys / 16; ++depth) {
    pack_shares(scores, depth, shares[depth]);
  }
  pin(flat(softmax.sums));
  begin_products();
#pragma unroll
  for (int depth = 0; depth < Keys / 16; ++depth) {
    multiply(flat(softmax.sums), shares[depth],
             describe<2 * ValueWidth>(stage + tile_bytes(KeyWidth) / 16 + depth * 2 * ValueWidth));
  }
  commit_products();
  await_products<0>();
  pin(flat(softmax.sums));
}

template <int KeyWidth, int ValueWidth>
__device__ void take_turns(const Job& job, int group, Cursor queries, Cursor keys) {
  // A class token makes many lengths just pass a whole number of tiles.
  constexpr int few_keys = 16;
  const Attention& layer = job.layer;
  const float scale = layer.scale * log2_e;
  wait_for_inputs();
  for (int index = blockIdx.x; index < job.turns; index += gridDim.x) {
    const Turn turn(job, index);
    const int first_query = turn.first_query + group * tile;
    const bool has_queries = group * tile < job.turn_queries && first_query < layer.query_count;
    const std::uint32_t own = (queries.data() + group * tile_bytes(KeyWidth)) / 16;
    OnlineSoftmax<ValueWidth> softmax;
    await(queries.filled(), queries.parity);
#pragma unroll 1
    for (int left = layer.key_count; left > 0; left -= tile) {
      await(keys.filled(), keys.parity);
      if (has_queries && left > few_keys) {
        step<KeyWidth, ValueWidth, tile>(own, keys.data() / 16, left, scale, softmax);
      } else if (has_queries) {
        step<KeyWidth, ValueWidth, few_keys>(own, keys.data() / 16, left, scale, softmax);
      }
      free_stage(keys.freed());
      keys.advance();
    }
    free_stage(queries.freed());
    queries.advance();
    if (has_queries) {
      const Heads& output = layer.output;
      softmax.store(static_cast<__half*>(output.data) + turn.sample * output.sample_stride +
                        turn.head * output.head_stride,
                    output.row_stride,
                    first_query + threadIdx.x / warp_threads % group_warps * 16 +
                        threadIdx.x % warp_threads / 4,
                    layer.query_count);
    }
  }
}

#endif

template <int KeyWidth, int ValueWidth>
__global__ void __launch_bounds__((groups + 1) * group_threads, 1)
    attend_on_hopper([[maybe_unused]] const __grid_constant__ Job job) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(1024) std::byte stages[];
  __shared__ Barriers barriers[query_stages + key_stages];
  if (threadIdx.x < query_stages + key_stages) {
    create_barrier(shared_address(&barriers[threadIdx.x].filled), 1);
    create_barrier(shared_address(&barriers[threadIdx.x].freed), groups * group_warps);
    publish_barriers();
  }
  __syncthreads();
  const Cursor queries{shared_address(stages), shared_address(barriers),
                       groups * tile_bytes(KeyWidth), query_stages};
  const Cursor keys{queries.start + query_stages * queries.stage_bytes,
                    shared_address(barriers + query_stages), tile_bytes(KeyWidth + ValueWidth),
                    key_stages};
  // The shuffle tells the compiler that the whole warp has one value.
  const int warp = __shfl_sync(~0U, threadIdx.x / warp_threads, 0);
  if (warp >= groups * group_warps) {
    give_registers<32>();
    if (warp == groups * group_warps && is_elected()) {
      load_turns(job, queries, keys);
    }
  } else {
    take_registers<112>();
    take_turns<KeyWidth, ValueWidth>(job, warp / group_warps, queries, keys);
  }
#endif
}

int turns_per_head(const Attention& layer) {
  return static_cast<int>(blocks_for(layer.query_count, groups * tile));
}

}  // namespace

bool suits_hopper(const Attention& attention, int multiprocessors) {
  const auto runs_forwards = [](const Heads& of) {
    return std::min({of.sample_stride, of.head_stride, of.row_stride}) > 0;
  };
  return attention.bias == nullptr && attention.query_count > tile &&
         2 * attention.samples * attention.heads * turns_per_head(attention) >= multiprocessors &&
         runs_forwards(attention.queries) && runs_forwards(attention.keys) &&
         runs_forwards(attention.values);
}

void launch_hopper_attention(const Attention& attention, int multiprocessors,
                             gpu::StreamView stream) {
  constexpr auto& widths = attention_widths;
  const std::array<void (*)(Job), widths.size()> kernels{
      attend_on_hopper<widths[0].key, widths[0].value>,
      attend_on_hopper<widths[1].key, widths[1].value>,
      attend_on_hopper<widths[2].key, widths[2].value>};
  const auto kernel =
      kernels.at(std::find(widths.begin(), widths.end(), attention.widths) - widths.begin());
  const auto map = [&](const Heads& heads, int width, int places, int rows) {
    return map_heads(heads, {width, places, attention.heads, attention.samples}, rows);
  };
  const int parts = turns_per_head(attention);
  const int turn_queries = tile * static_cast<int>(blocks_for(attention.query_count, parts * tile));
  const Job job{map(attention.queries, attention.widths.key, attention.query_count, turn_queries),
                map(attention.keys, attention.widths.key, attention.key_count, tile),
                map(attention.values, attention.widths.value, attention.key_count, tile),
                attention,
                turn_queries,
                attention.samples * attention.heads * parts,
                Divisor(parts),
                Divisor(attention.heads)};
  const int bytes = shared_bytes(attention.widths);
  gpu::check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
             "reserve shared memory");
  // With an odd number of blocks, each gets the longer and the shorter turns of heads alike.
  const int blocks = parts > 1 ? (multiprocessors - 1) | 1 : multiprocessors;
  launch_dependent(kernel, std::min(job.turns, blocks), (groups + 1) * group_threads, bytes, stream,
                   job);
  gpu::check(cudaGetLastError(), "launch an attention layer");
}

}  // namespace saccade::kernels
