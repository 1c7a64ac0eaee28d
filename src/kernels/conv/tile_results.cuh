#pragma once

#include "kernels/conv/epilogue.cuh"
#include "kernels/conv/tiled_job.cuh"

namespace saccade::kernels::tiled {

// The epilogue of one warpgroup's slabs, at their places in each tile.
template <int Filters, int Slabs>
class TileResults {
 public:
  using Ending = TensorEpilogue<Filters, Slabs>;
  using Sums = typename Ending::Sums;

  // `bias` starts at `first_filter`'s.
  __device__ TileResults(const TileJob& job, int first_slab, int first_filter, const float* bias)
      : job_(job), first_slab_(first_slab), ending_(job.finish, first_filter, bias) {}

  // Pixels into the box.
  __device__ int slab_start(int slab) const { return job_.layout.slab_starts[first_slab_ + slab]; }

  __device__ void start_with_bias(Sums& sums) const { ending_.start_with_bias(sums); }

  __device__ void prefetch_residual(int turn) const {
    if (job_.data.residual != nullptr) {
      typename Ending::Pixels pixels;
      locate(turn, pixels);
      ending_.prefetch_residual(pixels);
    }
  }

  __device__ void store(const Sums& sums, int turn) const {
    typename Ending::Pixels pixels;
    locate(turn, pixels);
    ending_.store(sums, pixels);
  }

 private:
  __device__ void locate(int turn, typename Ending::Pixels& pixels) const {
    const ImageShape& output = job_.layout.output;
    const Corner corner = corner_of(job_, turn);
    const int width = min(job_.tiling.width, output.width - corner.x);
    const unsigned height = min(job_.tiling.height, output.height - corner.y);
    const int first = (corner.sample * output.height + corner.y) * output.width + corner.x;
    const int run = threadIdx.x / warp_threads % group_warps * 2;
#pragma unroll
    for (int row = 0; row < Ending::rows; ++row) {
      unsigned y = slab_start(row / 2) + (run + row % 2) * job_.layout.run_pitch +
                   threadIdx.x % warp_threads / 4;
      const int x = job_.box_width.peel(y);
      pixels[row] = x < width && y < height ? first + static_cast<int>(y) * output.width + x : -1;
    }
  }

  const TileJob& job_;
  int first_slab_;
  Ending ending_;
};

}  // namespace saccade::kernels::tiled
