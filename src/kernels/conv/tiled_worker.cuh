#pragma once

#include "kernels/conv/hopper.cuh"
#include "kernels/conv/tiled_job.cuh"
#include "kernels/dependent_launch.cuh"

namespace saccade::kernels::tiled {

using namespace hopper;

// One warpgroup's share of each tile.
template <int Filters, int Slabs>
class Worker {
 public:
  __device__ Worker(const Job& job, int group, int first_filter, const float* bias)
      : job_(job),
        group_(group),
        filter_(first_filter + threadIdx.x % 4 * vector_width),
        bias_(bias + threadIdx.x % 4 * vector_width) {}

  __device__ void run(int first_turn, Cursor boxes, Cursor weights) {
    wait_for_inputs();
    if (group_ == 1 && job_.head_start > 0) {
      await(boxes.filled(), 0);
      __nanosleep(job_.head_start);
    }
    for (int turn = first_turn; turn < job_.tile_count; turn += job_.tile_step) {
      if (job_.data.residual != nullptr) {
        prefetch_residual(turn);
      }
      Sums sums;
      start_with_bias(sums);
      if (job_.tiling.chunk == 64) {
        multiply_tile<64>(sums, boxes, weights, turn == first_turn);
      } else if (job_.tiling.chunk == 32) {
        multiply_tile<32>(sums, boxes, weights, turn == first_turn);
      } else {
        multiply_tile<16>(sums, boxes, weights, turn == first_turn);
      }
      if (job_.data.residual != nullptr) {
        job_.silu ? finish<true, true>(sums, turn) : finish<false, true>(sums, turn);
      } else {
        job_.silu ? finish<true, false>(sums, turn) : finish<false, false>(sums, turn);
      }
    }
  }

 private:
  using Sums = float[Slabs][Filters / 2];

  // A thread holds this many pixels, and for each this many vectors of filters, 32 apart.
  static constexpr int rows = 2 * Slabs;
  static constexpr int vectors = Filters / 32;

  // Which of a slab's sums is this filter of this vector.
  __device__ static constexpr int place(int row, int vector, int lane) {
    return (lane / 2 * vectors + vector) * 4 + row % 2 * 2 + lane % 2;
  }

  __device__ void start_with_bias(Sums& sums) const {
#pragma unroll
    for (int vector = 0; vector < vectors; ++vector) {
      float bias[vector_width];
      load_floats(bias_ + vector * 32, bias);
#pragma unroll
      for (int item = 0; item < rows * vector_width; ++item) {
        const int row = item / vector_width;
        sums[row / 2][place(row, vector, item % vector_width)] = bias[item % vector_width];
      }
    }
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
        multiply(sums[slab],
                 describe<row * 16>(pixels + slab_start(slab) * row + step, layout.run_pitch),
                 describe<row * 16>(weights + step));
      }
    }
  }

  __device__ int slab_start(int slab) const {
    return job_.layout.slab_starts[group_ * Slabs + slab];
  }

  // Takes the barrier of a stage that products have finished reading, or 0 for none.
  __device__ static void free_stage(std::uint32_t barrier) {
    if (barrier != 0 && is_elected()) {
      arrive(barrier);
    }
  }

  __device__ static void await_sums(Sums& sums) {
    await_products<0>();
#pragma unroll
    for (auto& slab : sums) {
      pin(slab);
    }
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

  // The output pixel of each of the thread's rows, or -1.
  __device__ void locate(int turn, int (&pixels)[rows]) const {
    const ImageShape& output = job_.layout.output;
    const Corner corner = corner_of(job_, turn);
    const int width = min(job_.tiling.width, output.width - corner.x);
    const unsigned height = min(job_.tiling.height, output.height - corner.y);
    const int first = (corner.sample * output.height + corner.y) * output.width + corner.x;
    const int run = threadIdx.x / warp_threads % group_warps * 2;
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      unsigned y = slab_start(row / 2) + (run + row % 2) * job_.layout.run_pitch +
                   threadIdx.x % warp_threads / 4;
      const int x = job_.box_width.peel(y);
      pixels[row] = x < width && y < height ? first + static_cast<int>(y) * output.width + x : -1;
    }
  }

  __device__ bool exists(int pixel, int vector) const {
    return pixel >= 0 && filter_ + vector * 32 < job_.layout.output.channels;
  }

  __device__ const __half* residual_at(int pixel, int vector) const {
    return static_cast<const __half*>(job_.data.residual) +
           (pixel * job_.residual_pitch + filter_) + vector * 32;
  }

  __device__ void prefetch_residual(int turn) const {
    int pixels[rows];
    locate(turn, pixels);
#pragma unroll
    for (int item = 0; item < rows * vectors; ++item) {
      if (exists(pixels[item / vectors], item % vectors)) {
        prefetch_to_l2(residual_at(pixels[item / vectors], item % vectors));
      }
    }
  }

  template <bool Silu, bool HasResidual>
  __device__ float activate(float x, float residual) const {
    x = HasResidual ? x + residual * job_.residual_before : x;
    if constexpr (Silu) {
      const float half = 0.5F * x;
      x = half + half * fast_tanh(half);
    } else {
      x = x < 0 ? x * job_.slope : x;
    }
    return HasResidual ? x + residual * (1 - job_.residual_before) : x;
  }

  template <bool Silu, bool HasResidual>
  __device__ void finish(const Sums& sums, int turn) const {
    constexpr int items = rows * vectors;
    int pixels[rows];
    locate(turn, pixels);
    HalfVector residuals[items];
#pragma unroll
    for (int item = 0; item < items; ++item) {
      // Residuals are loaded ahead, into the registers that finished sums leave.
#pragma unroll
      for (int ahead = 2 * item; HasResidual && ahead < 2 * item + 2 && ahead < items; ++ahead) {
        const int pixel = pixels[ahead / vectors];
        residuals[ahead] = exists(pixel, ahead % vectors)
                               ? load_vector(residual_at(pixel, ahead % vectors))
                               : HalfVector{};
      }
      const int row = item / vectors;
      const int vector = item % vectors;
      float values[vector_width];
#pragma unroll
      for (int lane = 0; lane < vector_width; ++lane) {
        const __half2 pair = HasResidual ? residuals[item].pairs[lane / 2] : __half2{};
        values[lane] =
            activate<Silu, HasResidual>(sums[row / 2][place(row, vector, lane)],
                                        lane % 2 == 0 ? __low2float(pair) : __high2float(pair));
      }
      if (exists(pixels[row], vector)) {
        store_floats(static_cast<__half*>(job_.data.output) +
                         (pixels[row] * job_.layout.output.pitch + filter_) + vector * 32,
                     values);
      }
    }
  }

  const Job& job_;
  int group_;
  int filter_;  // The thread's first.
  const float* bias_;
};

}  // namespace saccade::kernels::tiled
