#include <algorithm>
#include <utility>

#include "kernels/conv/epilogue.cuh"
#include "kernels/conv/hopper.cuh"
#include "kernels/conv/tensor_maps.h"
#include "kernels/conv/wide_conv.h"

namespace saccade::kernels {
namespace {

using namespace hopper;

constexpr int chunk = 64;
constexpr int row_bytes = chunk * sizeof(__half);
constexpr int max_stages = 8;
constexpr int shared_budget = 225 * 1024;

struct Job {
  CUtensorMap pixels;
  CUtensorMap weights;
  Finish finish;
  ConvData data;
  Window window;
  bool gathers;  // Whether the pixels come through windows, and not as rows of a matrix.
  int channels;
  int steps;  // Of a chunk each, in one tile.
  int stages;
  int pixel_count;
  int tile_count;
  int padded_filters;
  Divisor filter_tiles;
  Divisor width;
  Divisor height;
};

constexpr int stage_bytes(const WideForm& form) {
  return (form.pixels() + form.filters) * row_bytes;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

struct Corner {
  int pixel;
  int filter;
};

// Adjacent blocks have the same pixels, which they then find in the cache.
__device__ Corner corner_of(const Job& job, const WideForm& form, int turn) {
  unsigned tile = job.data.backwards ? job.tile_count - 1 - turn : turn;
  const int filter = job.filter_tiles.peel(tile) * form.filters;
  return {static_cast<int>(tile) * form.pixels(), filter};
}

__device__ void load_tiles(const Job& job, const WideForm& form, Cursor ring) {
  const Window& window = job.window;
  prefetch_map(job.pixels);
  prefetch_map(job.weights);
  follow_previous_kernel();
  for (int turn = blockIdx.x; turn < job.tile_count; turn += gridDim.x) {
    const Corner corner = corner_of(job, form, turn);
    unsigned sample = corner.pixel;
    const int x = job.width.peel(sample) * window.stride[1] - window.pad_before[1];
    const int y = job.height.peel(sample) * window.stride[0] - window.pad_before[0];
    int2 tap{0, 0};
    int channel = 0;
    int first_weight = 0;
#pragma unroll 1
    for (int step = 0; step < job.steps; ++step) {
      await(ring.freed(), ring.parity ^ 1);
      expect_bytes(ring.filled(), ring.stage_bytes);
      if (job.gathers) {
        load_windows(ring.data(), job.pixels, {channel, x, y, static_cast<int>(sample)},
                     {tap.x * window.dilation[1], tap.y * window.dilation[0]}, ring.filled());
      } else {
        load_box(ring.data(), job.pixels, {channel, corner.pixel, 0, 0}, ring.filled());
      }
      load_box(ring.data() + form.pixels() * row_bytes, job.weights,
               {first_weight + channel, 0, corner.filter / vector_width, 0}, ring.filled());
      ring.advance();
      if ((channel += chunk) >= job.channels) {
        channel = 0;
        first_weight += job.channels;
        tap = tap.x + 1 < window.size[1] ? int2{tap.x + 1, tap.y} : int2{0, tap.y + 1};
      }
    }
  }
}

template <int Filters, int Groups>
__device__ void multiply_tiles(const Job& job, int group, const float* bias, Cursor ring) {
  constexpr WideForm form{Filters, Groups};
  const int own_row = threadIdx.x / warp_threads * 16 + threadIdx.x % warp_threads / 4;
  wait_for_inputs();
  for (int turn = blockIdx.x; turn < job.tile_count; turn += gridDim.x) {
    const Corner corner = corner_of(job, form, turn);
    const TensorEpilogue<Filters, 1> ending(job.finish, corner.filter, bias + corner.filter);
    const int pixel = corner.pixel + own_row;
    const int pixels[]{pixel < job.pixel_count ? pixel : -1,
                       pixel + 8 < job.pixel_count ? pixel + 8 : -1};
    if (job.finish.residual != nullptr) {
      ending.prefetch_residual(pixels);
    }
    float sums[1][Filters / 2];
    ending.start_with_bias(sums);
    pin(sums[0]);
    std::uint32_t used = 0;
#pragma unroll 1
    for (int step = 0; step < job.steps; ++step) {
      const std::uint32_t left = (ring.data() + group * 64 * row_bytes) / 16;
      const std::uint32_t right = (ring.data() + form.pixels() * row_bytes) / 16;
      await(ring.filled(), ring.parity);
      begin_products();
#pragma unroll
      for (int part = 0; part < row_bytes / 16; part += 2) {
        multiply(sums[0], describe<row_bytes>(left + part), describe<row_bytes>(right + part));
      }
      commit_products();
      await_products<1>();
      if (step > 0) {
        free_stage(used);
      }
      used = ring.freed();
      ring.advance();
    }
    await_products<0>();
    pin(sums[0]);
    free_stage(used);
    ending.store(sums, pixels);
  }
}

#endif

// After the warpgroups that multiply comes one that gives them its registers, and loads.
template <int Filters, int Groups>
__global__ void __launch_bounds__((Groups + 1) * group_threads, 1)
    wide_conv([[maybe_unused]] const __grid_constant__ Job job) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  constexpr WideForm form{Filters, Groups};
  extern __shared__ __align__(1024) std::byte stages[];
  __shared__ Barriers barriers[max_stages];
  auto* const bias = reinterpret_cast<float*>(stages + job.stages * stage_bytes(form));
  if (threadIdx.x < max_stages) {
    create_barrier(shared_address(&barriers[threadIdx.x].filled), 1);
    create_barrier(shared_address(&barriers[threadIdx.x].freed), Groups * group_warps);
    publish_barriers();
  }
  __syncthreads();

  const Cursor ring{shared_address(stages), shared_address(barriers), stage_bytes(form),
                    job.stages};
  // The shuffle tells the compiler that the whole warp has one value.
  const int warp = __shfl_sync(~0U, threadIdx.x / warp_threads, 0);
  if (warp >= Groups * group_warps) {
    give_registers<Groups == 2 ? 40 : 32>();
    if (warp == Groups * group_warps && is_elected()) {
      load_tiles(job, form, ring);
    }
  } else {
    take_registers<Groups == 2 ? 232 : 160>();
#pragma unroll 4
    for (int index = threadIdx.x; index < job.padded_filters; index += Groups * group_threads) {
      bias[index] = job.data.bias[min(index, job.finish.filters - 1)];
    }
    synchronize_first(Groups * group_threads);
    multiply_tiles<Filters, Groups>(job, warp / group_warps, bias, ring);
  }
#endif
}

template <std::size_t... Indices>
constexpr std::array<void (*)(Job), sizeof...(Indices)> list_kernels(
    std::index_sequence<Indices...> /*all*/) {
  return {wide_conv<wide_forms[Indices].filters, wide_forms[Indices].warpgroups>...};
}

bool is_supported(const ConvShape& shape) {
  constexpr int most_filters = 6144;
  constexpr int widest_reach = 64;
  // Some drivers describe the windows of a smaller tensor wrongly.
  constexpr std::size_t least_bytes = 256 << 10;
  const Window& window = shape.window;
  const auto is_near = [&](int axis) {
    return window.stride[axis] <= 8 && window.size[axis] * window.dilation[axis] <= widest_reach &&
           std::max(window.pad_before[axis], window.pad_after[axis]) <= widest_reach;
  };
  return shape.suits_tensor_cores() && shape.input.channels >= chunk &&
         shape.output.channels <= most_filters && shape.input.dense().bytes() >= least_bytes &&
         is_near(0) && is_near(1);
}

int filter_tiles(const ConvShape& shape, const WideForm& form) {
  return static_cast<int>(blocks_for(shape.output.channels, form.filters));
}

int tile_count(const ConvShape& shape, const WideForm& form) {
  return filter_tiles(shape, form) *
         static_cast<int>(blocks_for(shape.output.pixels(), form.pixels()));
}

}  // namespace

std::vector<WideTiling> propose_wide_tilings(const ConvShape& shape, int multiprocessors) {
  std::vector<WideTiling> tilings;
  for (const WideForm& form : wide_forms) {
    if (is_supported(shape) && form.filters < shape.output.channels + 64) {
      tilings.push_back({form, std::min(tile_count(shape, form), multiprocessors)});
    }
  }
  return tilings;
}

void launch_wide_conv(const ConvShape& shape, const WideTiling& tiling, const ConvData& data,
                      gpu::StreamView stream) {
  static const auto kernels = list_kernels(std::make_index_sequence<wide_forms.size()>());
  const WideForm& form = tiling.form;
  const Window& window = shape.window;
  const int rows = form.pixels();
  const bool gathers = window != Window{};
  const int padded_filters = filter_tiles(shape, form) * form.filters;
  const int bias_bytes = padded_filters * static_cast<int>(sizeof(float));
  const Job job{.pixels = gathers ? map_windows(shape, chunk, rows, data.input)
                                  : map_rows(shape.input, chunk, rows, data.input),
                .weights = map_weights(shape, chunk, form.filters, data.weights),
                .finish = Finish(shape, data),
                .data = data,
                .window = window,
                .gathers = gathers,
                .channels = shape.input.channels,
                .steps = window.size[0] * window.size[1] *
                         static_cast<int>(blocks_for(shape.input.channels, chunk)),
                .stages = std::min((shared_budget - bias_bytes) / stage_bytes(form), max_stages),
                .pixel_count = shape.output.pixels(),
                .tile_count = tile_count(shape, form),
                .padded_filters = padded_filters,
                .filter_tiles = Divisor(filter_tiles(shape, form)),
                .width = Divisor(shape.output.width),
                .height = Divisor(shape.output.height)};
  const auto kernel =
      kernels.at(std::find(wide_forms.begin(), wide_forms.end(), form) - wide_forms.begin());
  gpu::check(
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_budget),
      "reserve shared memory");
  launch_dependent(kernel, tiling.blocks, (form.warpgroups + 1) * group_threads,
                   job.stages * stage_bytes(form) + bias_bytes, stream, job);
  gpu::check(cudaGetLastError(), "launch a wide convolution");
}

}  // namespace saccade::kernels
