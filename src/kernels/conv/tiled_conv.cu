#include <algorithm>
#include <utility>

#include "kernels/conv/tensor_maps.h"
#include "kernels/conv/tiled_conv.h"
#include "kernels/conv/tiled_worker.cuh"

namespace saccade::kernels {
namespace {

using namespace tiled;

// After a block's warpgroups come a warp that loads boxes and one that loads weights.
constexpr int threads_for(int warpgroups) {
  return (warpgroups * group_warps + 2) * warp_threads;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

__device__ void load_boxes(const Job& job, int first_turn, Cursor ring) {
  const TileLayout& layout = job.layout;
  prefetch_map(job.boxes);
  follow_previous_kernel();
  for (int turn = first_turn; turn < job.tile_count; turn += job.tile_step) {
    const Corner corner = corner_of(job, turn);
    for (int chunk = 0; chunk < layout.chunks; ++chunk) {
#pragma unroll 1
      for (int index = 0; index < layout.plane_count; ++index) {
        const TileLayout::Plane& plane = layout.planes[index];
        await(ring.freed(), ring.parity ^ 1);
        expect_bytes(ring.filled(), layout.box_bytes);
        load_box(ring.data(), job.boxes,
                 {chunk * job.tiling.chunk, corner.x * job.stride[1] + plane.left,
                  corner.y * job.stride[0] + plane.top, corner.sample},
                 ring.filled());
        ring.advance();
      }
    }
  }
}

// Weights are constants, so this does not wait for the kernel before.
__device__ void load_weights(const Job& job, int first_turn, int first_filter, Cursor ring) {
  const TileLayout& layout = job.layout;
  const int end = layout.keeps_weights ? first_turn + 1 : job.tile_count;
  const int stage_taps = layout.keeps_weights ? layout.tap_count : 1;
  for (int turn = first_turn; turn < end; turn += job.tile_step) {
    for (int chunk = 0; chunk < layout.chunks; ++chunk) {
#pragma unroll 1
      for (int first = 0; first < layout.tap_count; first += stage_taps) {
        await(ring.freed(), ring.parity ^ 1);
        expect_bytes(ring.filled(), ring.stage_bytes);
#pragma unroll 1
        for (int tap = 0; tap < stage_taps; ++tap) {
          const int start =
              layout.taps[first + tap].index * layout.input.channels + chunk * job.tiling.chunk;
          load_box(ring.data() + tap * layout.tap_bytes, job.weights,
                   {start, 0, first_filter / vector_width, 0}, ring.filled());
        }
        ring.advance();
      }
    }
  }
}

#endif

template <int Filters, int Slabs>
__global__ void __launch_bounds__(threads_for(2), TileForm{Filters, Slabs}.is_light() ? 2 : 1)
    tiled_conv([[maybe_unused]] const __grid_constant__ Job job) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  constexpr int barrier_count = TileLayout::max_input_stages + TileLayout::max_weight_stages;
  extern __shared__ __align__(1024) std::byte stages[];
  __shared__ Barriers barriers[barrier_count];
  __shared__ __align__(16) float bias[Filters];
  const TileLayout& layout = job.layout;
  const int workers = job.tiling.warpgroups * group_warps;
  unsigned first_turn = blockIdx.x;
  const int first_filter = job.filter_tiles.peel(first_turn) * Filters;

  if (threadIdx.x < barrier_count) {
    create_barrier(shared_address(&barriers[threadIdx.x].filled), 1);
    create_barrier(shared_address(&barriers[threadIdx.x].freed), workers);
    publish_barriers();
  }
  __syncthreads();

  const Cursor boxes{shared_address(stages), shared_address(barriers), layout.input_stage_bytes,
                     layout.input_stages};
  const Cursor weights{boxes.start + boxes.stages * boxes.stage_bytes,
                       shared_address(barriers + TileLayout::max_input_stages),
                       layout.weight_stage_bytes, layout.weight_stages};
  // The shuffle tells the compiler that the whole warp has one value.
  const int warp = __shfl_sync(~0U, threadIdx.x / warp_threads, 0);
  if (warp < workers) {
    for (int index = threadIdx.x; index < Filters; index += workers * warp_threads) {
      bias[index] = job.data.bias[min(first_filter + index, layout.output.channels - 1)];
    }
    synchronize_first(workers * warp_threads);
    Worker<Filters, Slabs>(job, warp / group_warps, first_filter, bias)
        .run(first_turn, boxes, weights);
  } else if (is_elected()) {
    warp == workers ? load_boxes(job, first_turn, boxes)
                    : load_weights(job, first_turn, first_filter, weights);
  }
#endif
}

using Kernel = void (*)(Job);

template <std::size_t... Indices>
constexpr std::array<Kernel, sizeof...(Indices)> list_kernels(
    std::index_sequence<Indices...> /*all*/) {
  return {tiled_conv<tile_forms[Indices].filters, tile_forms[Indices].slabs>...};
}

Kernel kernel_for(const TileForm& form) {
  static const auto kernels = list_kernels(std::make_index_sequence<tile_forms.size()>());
  return kernels.at(std::find(tile_forms.begin(), tile_forms.end(), form) - tile_forms.begin());
}

// Once out of step, two warpgroups stay so, and one multiplies while the other stores its results.
int head_start_for(const Tiling& tiling, const TileLayout& layout) {
  const bool has_later_tiles = layout.pixel_tiles() * layout.filter_tiles > layout.blocks;
  return tiling.residents == 1 && layout.tap_count > 1 && has_later_tiles ? 600 : 0;
}

}  // namespace

bool has_tiled_conv() {
  // Compiled for any other card, the kernel is empty.
  cudaFuncAttributes code{};
  gpu::check(cudaFuncGetAttributes(&code, kernel_for(tile_forms[0])), "load a kernel");
  return code.sharedSizeBytes > 0;
}

void launch_tiled_conv(const ConvShape& shape, const Tiling& tiling, const TileLayout& layout,
                       const ConvData& data, gpu::StreamView stream) {
  const Job job{{shape, tiling, layout, data},
                map_boxes(shape, tiling, layout, data.input),
                map_weights(shape, tiling.chunk, tiling.form.filters, data.weights),
                head_start_for(tiling, layout)};
  const Kernel kernel = kernel_for(tiling.form);
  // Always the most, since another thread may be about to launch the same kernel.
  gpu::check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                  TileLayout::shared_budget(1)),
             "reserve shared memory");
  launch_dependent(kernel, layout.blocks, threads_for(tiling.warpgroups), layout.shared_bytes,
                   stream, job);
  gpu::check(cudaGetLastError(), "launch a tiled convolution");
}

}  // namespace saccade::kernels
