#pragma once

#include "kernels/conv/tiled_job.cuh"
#include "kernels/conv/warp.cuh"

namespace saccade::kernels::tiled {

// Takes one warpgroup's sums from the bias to the output. Of each slab, a warp has 16 pixels. The
// products' columns must hold filter 8u + 2j + e in the order (j, u, e), which leaves each thread
// with runs of eight adjacent filters.
template <int Filters, int Slabs>
class TileResults {
 public:
  using Sums = float[Slabs][Filters / 2];

  // `bias` starts at `first_filter`'s.
  __device__ TileResults(const TileJob& job, int first_slab, int first_filter, const float* bias)
      : job_(job),
        first_slab_(first_slab),
        filter_(first_filter + threadIdx.x % 4 * vector_width),
        bias_(bias + threadIdx.x % 4 * vector_width) {}

  // Pixels into the box.
  __device__ int slab_start(int slab) const { return job_.layout.slab_starts[first_slab_ + slab]; }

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
  }

  __device__ void prefetch_residual(int turn) const {
    if (job_.data.residual == nullptr) {
      return;
    }
    int pixels[rows];
    locate(turn, pixels);
#pragma unroll
    for (int item = 0; item < rows * vectors; ++item) {
      if (exists(pixels[item / vectors], item % vectors)) {
        prefetch_to_l2(residual_at(pixels[item / vectors], item % vectors));
      }
    }
  }

  __device__ void store(const Sums& sums, int turn) const {
    if (job_.data.residual != nullptr) {
      job_.silu ? finish<true, true>(sums, turn) : finish<false, true>(sums, turn);
    } else {
      job_.silu ? finish<true, false>(sums, turn) : finish<false, false>(sums, turn);
    }
  }

 private:
  // A thread holds this many pixels, and for each this many vectors of filters, 32 apart.
  static constexpr int rows = 2 * Slabs;
  static constexpr int vectors = Filters / 32;

  // Which of a slab's sums is this filter of this vector.
  __device__ static constexpr int place(int row, int vector, int lane) {
    return (lane / 2 * vectors + vector) * 4 + row % 2 * 2 + lane % 2;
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

  const TileJob& job_;
  int first_slab_;
  int filter_;  // The thread's first.
  const float* bias_;
};

}  // namespace saccade::kernels::tiled
