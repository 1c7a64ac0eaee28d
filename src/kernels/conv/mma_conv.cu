#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/conv/mma_conv.h"
#include "kernels/conv/mma_loader.cuh"
#include "kernels/conv/tile_results.cuh"
#include "kernels/mma.cuh"

namespace saccade::kernels {
namespace {

using namespace tiled;

// One warp's products: 16 pixels of each of its warpgroup's slabs, by all that group's filters.
template <int Filters, int Slabs>
class Multiplier {
 public:
  using Sums = float[Slabs][Filters / 2];

  __device__ Multiplier(const MmaJob& job, int first_slab) : job_(job) {
    const int lane = threadIdx.x % warp_threads;
    const int run = threadIdx.x / warp_threads % group_warps * 2 + lane / 8 % 2;
    box_row_ = (run * job.layout.run_pitch + lane % 8) * job.row_bytes + lane / 16 * 16;
    weight_row_ = job.swizzle((lane / 16 * 8 + lane % 8) * job.row_bytes + lane / 8 % 2 * 16);
#pragma unroll
    for (int slab = 0; slab < Slabs; ++slab) {
      slabs_[slab] = job.layout.slab_starts[first_slab + slab] * job.row_bytes;
    }
  }

  __device__ void add_stage(Sums& sums, std::uint32_t boxes, std::uint32_t weights) const {
    if (job_.runs_as_turing()) {
      add_steps<true>(sums, boxes, weights);
    } else if constexpr (TileForm{Filters, Slabs}.is_light()) {
      add_steps<false>(sums, boxes, weights);
    } else {
      add_steps_loading_ahead(sums, boxes, weights);
    }
  }

 private:
  struct Rows {
    std::uint32_t box;
    std::uint32_t weights;
  };

  struct Operands {
    unsigned pixels[Slabs][4];
    unsigned filters[Filters / 16][4];
  };

  __device__ Rows find(std::uint32_t boxes, std::uint32_t weights, int step) const {
    return {boxes + job_.swizzle(box_row_ + job_.steps[step].box),
            weights + (weight_row_ ^ job_.steps[step].weights)};
  }

  __device__ Operands load(const Rows& rows) const {
    Operands operands;
#pragma unroll
    for (int slab = 0; slab < Slabs; ++slab) {
      load_matrices(rows.box + slabs_[slab], operands.pixels[slab]);
    }
#pragma unroll
    for (int pair = 0; pair < Filters / 16; ++pair) {
      load_matrices(rows.weights + pair * 16 * job_.row_bytes, operands.filters[pair]);
    }
    return operands;
  }

  template <bool AsTuring>
  __device__ static void add(Sums& sums, const Operands& operands) {
#pragma unroll
    for (int eight = 0; eight < Filters / 8; ++eight) {
#pragma unroll
      for (int slab = 0; slab < Slabs; ++slab) {
        multiply_16x8<AsTuring>(&sums[slab][(eight % 4 * divide_up(Filters, 32) + eight / 4) * 4],
                                operands.pixels[slab], operands.filters[eight / 2][eight % 2 * 2],
                                operands.filters[eight / 2][eight % 2 * 2 + 1]);
      }
    }
  }

  template <bool AsTuring>
  __device__ void add_steps(Sums& sums, std::uint32_t boxes, std::uint32_t weights) const {
    Rows rows = find(boxes, weights, 0);
    int step = 0;
#pragma unroll 1
    do {
      const Operands operands = load(rows);
      rows = find(boxes, weights, ++step);
      add<AsTuring>(sums, operands);
    } while (step < job_.step_count);
  }

  // So few of these warps fit that each must hide its own waits for shared memory.
  __device__ void add_steps_loading_ahead(Sums& sums, std::uint32_t boxes,
                                          std::uint32_t weights) const {
    Operands even = load(find(boxes, weights, 0));
    int step = 1;
#pragma unroll 1
    for (; step + 1 < job_.step_count; step += 2) {
      const Operands odd = load(find(boxes, weights, step));
      add<false>(sums, even);
      even = load(find(boxes, weights, step + 1));
      add<false>(sums, odd);
    }
    add<false>(sums, even);
    if (step < job_.step_count) {
      add<false>(sums, load(find(boxes, weights, step)));
    }
  }

  const MmaJob& job_;
  // The rows that this lane names, in bytes. A tap moves the first to where the swizzle differs.
  std::uint32_t box_row_;
  std::uint32_t weight_row_;
  std::uint32_t slabs_[Slabs];
};

// Takes sums that started from zero. Had they started from the bias, ptxas would move them between
// registers around every product.
template <int Filters, int Slabs>
class Finisher : public TileResults<Filters, Slabs> {
 public:
  using Results = TileResults<Filters, Slabs>;
  using Results::Results;

  __device__ void finish(const typename Results::Sums& products, int turn) const {
    typename Results::Sums sums;
    Results::start_with_bias(sums);
#pragma unroll
    for (int item = 0; item < Slabs * Filters / 2; ++item) {
      sums[item % Slabs][item / Slabs] += products[item % Slabs][item / Slabs];
    }
    Results::store(sums, turn);
  }
};

// With 16 filters, products leave a thread with 4 of them. Threads two lanes apart trade halves, so
// that one has 8 for the first slabs, and the other for the last.
template <int Slabs>
class Finisher<16, Slabs> : public Finisher<32, Slabs / 2> {
 public:
  __device__ Finisher(const TileJob& job, int first_slab, int first_filter, const float* bias)
      : Finisher<32, half>(job, first_slab + side() * half, first_filter - side() * 16,
                           bias - side() * 16) {}

  __device__ void finish(const float (&products)[Slabs][8], int turn) const {
    const bool is_last = side() == 1;
    float traded[half][16];
#pragma unroll
    for (int item = 0; item < half * 8; ++item) {
      const float first = products[item / 8][item % 8];
      const float last = products[item / 8 + half][item % 8];
      const float received = __shfl_xor_sync(~0U, is_last ? first : last, 2);
      traded[item / 8][item % 8] = is_last ? received : first;
      traded[item / 8][item % 8 + 8] = is_last ? last : received;
    }
    Finisher<32, half>::finish(traded, turn);
  }

 private:
  static constexpr int half = Slabs / 2;

  __device__ static int side() { return threadIdx.x / 2 % 2; }
};

template <int Filters, int Slabs>
__global__ void __launch_bounds__(mma_max_warpgroups* group_threads,
                                  resident_warpgroups(TileForm{Filters, Slabs}) /
                                      mma_max_warpgroups)
    mma_conv(const __grid_constant__ MmaJob job) {
  extern __shared__ __align__(128) std::byte shared[];
  const TileLayout& layout = job.layout;
  const int filters = job.tiling.filters();
  const std::uint32_t boxes = shared_address(shared);
  const std::uint32_t weights = boxes + layout.input_stages * layout.input_stage_bytes;
  float* const bias = reinterpret_cast<float*>(shared + layout.shared_bytes) - filters;
  unsigned first_turn = blockIdx.x;
  const int first_filter = job.filter_tiles.peel(first_turn) * filters;

  // The shuffle tells the compiler that the whole warp has one value.
  const int group = __shfl_sync(~0U, threadIdx.x / group_threads, 0);
  const int first_slab = job.tiling.warpgroups > 1 ? group * Slabs : 0;
  const int first_row = job.tiling.filter_groups > 1 ? group * Filters : 0;
  const Multiplier<Filters, Slabs> multiplier(job, first_slab);
  const Finisher<Filters, Slabs> finisher(job, first_slab, first_filter + first_row,
                                          bias + first_row);
  StageLoader loader(job, boxes, weights, first_turn, first_filter);

  const float own_bias = job.data.bias[min(first_filter + threadIdx.x, layout.output.channels - 1)];
  follow_previous_kernel();
#pragma unroll 1
  for (int ahead = 1; ahead < layout.input_stages; ++ahead) {
    loader.load_next();
  }
  if (threadIdx.x < filters) {
    bias[threadIdx.x] = own_bias;
  }
  __syncthreads();

  int stage = 0;
  for (int turn = first_turn; turn < job.tile_count; turn += job.tile_step) {
    finisher.prefetch_residual(turn);
    float sums[Slabs][Filters / 2]{};
    int chunk = 0;
#pragma unroll 1
    do {
      // Once every warp is here, the stage that they last read may be overwritten.
      StageLoader::await(layout.input_stages - 2);
      loader.load_next();
      if (layout.input_stages == 1) {
        StageLoader::await(0);
      }
      multiplier.add_stage(sums, boxes + stage * layout.input_stage_bytes,
                           weights + first_row * job.row_bytes +
                               (layout.keeps_weights ? chunk : stage) * layout.weight_stage_bytes);
      stage = stage + 1 == layout.input_stages ? 0 : stage + 1;
    } while (++chunk < layout.chunks);
    finisher.finish(sums, turn);
  }
}

using Kernel = void (*)(MmaJob);

template <std::size_t... Indices>
Kernel kernel_for(const TileForm& form, std::index_sequence<Indices...> /*all*/) {
  const std::array kernels{mma_conv<mma_forms[Indices].filters, mma_forms[Indices].slabs>...};
  return kernels.at(std::find(mma_forms.begin(), mma_forms.end(), form) - mma_forms.begin());
}

void list_steps(MmaJob& job) {
  const TileLayout& layout = job.layout;
  constexpr int step_bytes = MmaJob::step_channels * sizeof(__half);
  for (int tap = 0, plane = 0; tap < layout.tap_count; ++tap) {
    plane += tap == layout.planes.at(plane).end_tap ? 1 : 0;
    const auto [shift, index] = layout.taps.at(tap);
    for (int start = 0; start < job.row_bytes; start += step_bytes) {
      job.steps.at(job.step_count++) = {plane * layout.box_bytes + shift * job.row_bytes + start,
                                        index * layout.tap_bytes + start};
    }
  }
}

}  // namespace

void launch_mma_conv(const ConvShape& shape, const Tiling& tiling, const TileLayout& layout,
                     const MmaCard& card, const ConvData& data, gpu::StreamView stream) {
  MmaJob job{{shape, tiling, layout, data},
             card.is_turing,
             is_pointwise(shape),
             tiling.chunk * element_size(Element::f16),
             std::countr_zero<unsigned>(tiling.chunk / vector_width),
             Divisor(tiling.filters()),
             0,
             {}};
  list_steps(job);
  const Kernel kernel = kernel_for(tiling.form, std::make_index_sequence<mma_forms.size()>());
  // Always the most, since another thread may be about to launch the same kernel.
  gpu::check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                  card.block_shared_bytes),
             "reserve shared memory");
  launch_dependent(kernel, layout.blocks, tiling.warpgroups * tiling.filter_groups * group_threads,
                   layout.shared_bytes, stream, job);
  gpu::check(cudaGetLastError(), "launch an mma convolution");
}

}  // namespace saccade::kernels
