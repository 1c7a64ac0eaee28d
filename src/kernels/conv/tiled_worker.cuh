#pragma once

#include "kernels/conv/hopper.cuh"
#include "kernels/conv/tile_results.cuh"
#include "kernels/dependent_launch.cuh"

namespace saccade::kernels::tiled {

using namespace hopper;

struct Job : TileJob {
  CUtensorMap boxes;
  CUtensorMap weights;
  int head_start;  // Of the first warpgroup, in nanoseconds.
};

// One warpgroup's share of each tile.
template <int Filters, int Slabs>
class Worker {
 public:
  __device__ Worker(const Job& job, int group, int first_filter, const float* bias)
      : job_(job), group_(group), results_(job, group * Slabs, first_filter, bias) {}

  __device__ void run(int first_turn, Cursor boxes, Cursor weights) {
    wait_for_inputs();
    if (group_ == 1 && job_.head_start > 0) {
      await(boxes.filled(), 0);
      __nanosleep(job_.head_start);
    }
    for (int turn = first_turn; turn < job_.tile_count; turn += job_.tile_step) {
      results_.prefetch_residual(turn);
      Sums sums;
      results_.start_with_bias(sums);
      pin_all(sums);
      if (job_.tiling.chunk == 64) {
        multiply_tile<64>(sums, boxes, weights, turn == first_turn);
      } else if (job_.tiling.chunk == 32) {
        multiply_tile<32>(sums, boxes, weights, turn == first_turn);
      } else {
        multiply_tile<16>(sums, boxes, weights, turn == first_turn);
      }
      results_.store(sums, turn);
    }
  }

 private:
  using Sums = typename TileResults<Filters, Slabs>::Sums;

  __device__ static void pin_all(Sums& sums) {
#pragma unroll
    for (auto& slab : sums) {
      pin(slab);
    }
  }

  // `box` and `weights` are addresses over 16.
  template <int Chunk>
  __device__ void multiply_tap(Sums& sums, std::uint32_t box, int tap,
                               std::uint32_t weights) const {
    constexpr int row = Chunk * sizeof(__half) / 16;
    const TileLayout& layout = job_.layout;
    const std::uint32_t pixels = box + layout.taps[tap].shift * row;
    begin_products();
#pragma unroll
    for (int step = 0; step < row; step += 2) {
#pragma unroll
      for (int slab = 0; slab < Slabs; ++slab) {
        multiply(
            sums[slab],
            describe<row * 16>(pixels + results_.slab_start(slab) * row + step, layout.run_pitch),
            describe<row * 16>(weights + step));
      }
    }
  }

  // Takes the barrier of a stage that products have finished reading, or 0 for none.
  __device__ static void free_stage(std::uint32_t barrier) {
    if (barrier != 0) {
      hopper::free_stage(barrier);
    }
  }

  __device__ static void await_sums(Sums& sums) {
    await_products<0>();
    pin_all(sums);
  }

  template <int Chunk>
  __device__ void multiply_by_kept(Sums& sums, Cursor& boxes, Cursor weights, bool is_first) const {
    const TileLayout& layout = job_.layout;
    std::uint32_t used_box = 0;
    std::uint32_t next = weights.data() / 16;
#pragma unroll 1
    do {
      if (is_first) {
        await(weights.filled(), 0);
      }
      int tap = 0;
      int plane = 0;
#pragma unroll 1
      do {
        const int end = layout.planes[plane++].end_tap;
        await(boxes.filled(), boxes.parity);
#pragma unroll 1
        do {
          multiply_tap<Chunk>(sums, boxes.data() / 16, tap, next);
          next += Filters * Chunk * sizeof(__half) / 16;
          commit_products();
          if (used_box != 0) {
            await_products<1>();
            free_stage(used_box);
            used_box = 0;
          }
        } while (++tap < end);
        used_box = boxes.freed();
        boxes.advance();
      } while (tap < layout.tap_count);
    } while (++weights.stage < weights.stages);
    await_sums(sums);
    free_stage(used_box);
  }

  template <int Chunk>
  __device__ void multiply_by_streamed(Sums& sums, Cursor& boxes, Cursor& weights) const {
    const TileLayout& layout = job_.layout;
    std::uint32_t used_box = 0;
    std::uint32_t used_weights = 0;
    int chunk = 0;
#pragma unroll 1
    do {
      int tap = 0;
      int plane = 0;
#pragma unroll 1
      do {
        const int end = layout.planes[plane++].end_tap;
        await(boxes.filled(), boxes.parity);
#pragma unroll 1
        do {
          await(weights.filled(), weights.parity);
          multiply_tap<Chunk>(sums, boxes.data() / 16, tap, weights.data() / 16);
          commit_products();
          await_products<1>();
          free_stage(used_box);
          free_stage(used_weights);
          used_box = 0;
          used_weights = weights.freed();
          weights.advance();
        } while (++tap < end);
        used_box = boxes.freed();
        boxes.advance();
      } while (tap < layout.tap_count);
    } while (++chunk < layout.chunks);
    await_sums(sums);
    free_stage(used_box);
    free_stage(used_weights);
  }

  template <int Chunk>
  __device__ void multiply_tile(Sums& sums, Cursor& boxes, Cursor& weights, bool is_first) const {
    if (job_.layout.keeps_weights) {
      multiply_by_kept<Chunk>(sums, boxes, weights, is_first);
    } else {
      multiply_by_streamed<Chunk>(sums, boxes, weights);
    }
  }

  const Job& job_;
  int group_;
  TileResults<Filters, Slabs> results_;
};

}  // namespace saccade::kernels::tiled
