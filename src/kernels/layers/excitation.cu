#include <algorithm>

#include "kernels/conv/warp.cuh"
#include "kernels/layers/excitation.h"
#include "kernels/mma.cuh"
#include "kernels/vectors.cuh"

// In both kernels a block has one slice of a sample's channels, in one part of its pixels. The
// first layer is linear, so the first kernel's blocks each give it their own sums. The second's add
// those up, and compute only their own channels' gates.
namespace saccade::kernels {
namespace {

constexpr int widest_slice = 64;
static_assert(max_squeezed_channels <= 4 * block_threads);

struct Job {
  Excitation block;
  int slice;  // Channels.
  int part_pixels;
  const __half* input;
  __half* output;
  float* shares;  // [samples, parts, slices, squeezed]
};

__device__ float4 scaled(const float* four, float factor = 1) {
  const float4 values = *reinterpret_cast<const float4*>(four);
  return {values.x * factor, values.y * factor, values.z * factor, values.w * factor};
}

// Calls done(column, its sum over the rows), with the whole block's help. term(row, column) gives
// four columns from that one on.
template <typename Term, typename Done>
__device__ void sum_columns(int rows, int columns, Term term, Done done) {
  constexpr int most_groups = 16;
  __shared__ float4 partial[block_threads];
  const int fours = columns / 4;
  const int groups = min(min(block_threads / fours, most_groups), rows);
  if (const int group = threadIdx.x / fours; group < groups) {
    const int column = (threadIdx.x - group * fours) * 4;
    float4 sum{};
    // Whole batches, so that a thread's loads are all in flight at once.
    constexpr int batch = 4;
    for (int first = group; first < rows; first += batch * groups) {
      float4 terms[batch];
#pragma unroll
      for (int index = 0; index < batch; ++index) {
        const int row = first + index * groups;
        terms[index] = row < rows ? term(row, column) : float4{};
      }
#pragma unroll
      for (const float4& each : terms) {
        sum = {sum.x + each.x, sum.y + each.y, sum.z + each.z, sum.w + each.w};
      }
    }
    partial[threadIdx.x] = sum;
  }
  __syncthreads();
  for (int column = threadIdx.x; column < columns; column += block_threads) {
    float sum = 0;
#pragma unroll 4
    for (int group = 0; group < groups; ++group) {
      sum += reinterpret_cast<const float*>(partial)[group * columns + column];
    }
    done(column, sum);
  }
  __syncthreads();
}

// A thread has one vector of channels, in every few pixels.
struct Place {
  __device__ explicit Place(const Job& job)
      : first_channel(blockIdx.x * job.slice),
        channels(min(job.slice, job.block.input.channels - first_channel)),
        step(block_threads * vector_width / job.slice),
        channel(threadIdx.x * vector_width % job.slice) {
    const int pixels = job.block.input.height * job.block.input.width;
    const int start = blockIdx.y * job.part_pixels;
    pixel = blockIdx.z * pixels + start + threadIdx.x * vector_width / job.slice;
    end = channel < channels ? blockIdx.z * pixels + min(start + job.part_pixels, pixels) : 0;
  }

  static constexpr int batch = 3;

  // Pixels past the end are zeros.
  __device__ void load(const Job& job, int first, HalfVector (&vectors)[batch]) const {
#pragma unroll
    for (int index = 0; index < batch; ++index) {
      const int at = first + index * step;
      vectors[index] =
          at < end ? load_vector(job.input + at * job.block.input.pitch + first_channel + channel)
                   : HalfVector{};
    }
  }

  int first_channel;
  int channels;
  int step;
  int channel;  // In the slice.
  int pixel;
  int end;
};

__device__ void prefetch_rows(const float* first, int rows, int columns, int pitch) {
  constexpr int line = 32;
  const int lines = (columns + line - 1) / line;
  for (int item = threadIdx.x; item < rows * lines; item += block_threads) {
    prefetch_to_l2(first + item / lines * pitch + item % lines * line);
  }
}

__global__ void __launch_bounds__(block_threads) squeeze(const __grid_constant__ Job job) {
  __shared__ __align__(16) float sums[block_threads * vector_width];
  __shared__ float means[widest_slice];
  const Excitation& block = job.block;
  const Place place(job);
  const float* const weights = block.weights + place.first_channel * block.squeezed;
  if (blockIdx.y + blockIdx.z == 0) {
    prefetch_rows(weights, place.channels, block.squeezed, block.squeezed);
  }
  follow_previous_kernel();
  float own[vector_width] = {};
  for (int first = place.pixel; first < place.end; first += Place::batch * place.step) {
    HalfVector vectors[Place::batch];
    place.load(job, first, vectors);
#pragma unroll
    for (int item = 0; item < Place::batch * vector_width / 2; ++item) {
      const float2 pair = __half22float2(vectors[item / 4].pairs[item % 4]);
      own[item % 4 * 2] += pair.x;
      own[item % 4 * 2 + 1] += pair.y;
    }
  }
  store_floats(sums + threadIdx.x * vector_width, own);
  __syncthreads();
  const float share = 1.0F / static_cast<float>(block.input.height * block.input.width);
  sum_columns(
      place.step, job.slice,
      [&](int row, int column) { return scaled(sums + row * job.slice + column); },
      [&](int column, float sum) { means[column] = sum * share; });
  float* const shares =
      job.shares +
      ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * block.squeezed;
  sum_columns(
      place.channels, block.squeezed,
      [&](int row, int column) {
        return scaled(weights + row * block.squeezed + column, means[row]);
      },
      [&](int column, float sum) { shares[column] = sum; });
}

// Inlined, the code of every function would take the kernel's registers.
__device__ __noinline__ float call_any(Function function, float x, float y) {
  return apply(function, x, y);
}

__device__ float finish_gate(const Excitation& block, float sum) {
  float gate = apply(block.expand_epilogue, sum, 0);
#pragma unroll 1
  for (int index = 0; index < block.link_count; ++index) {
    gate = call_any(block.gate[index].function, gate, block.gate[index].scalar);
  }
  return gate;
}

__global__ void __launch_bounds__(block_threads, is_compiled_for_turing ? 4 : 5)
    excite(const __grid_constant__ Job job) {
  __shared__ float hidden[max_squeezed_channels];
  __shared__ __align__(16) float gates[widest_slice];
  const Excitation& block = job.block;
  const Place place(job);
  const int channels = block.input.channels;
  const float* const squeeze_bias = block.weights + channels * block.squeezed;
  const float* const weights = squeeze_bias + block.squeezed + place.first_channel;
  if (blockIdx.y + blockIdx.z == 0) {
    prefetch_rows(weights, block.squeezed + 1, place.channels, channels);
  }
  follow_previous_kernel();
  HalfVector vectors[Place::batch];
  place.load(job, place.pixel, vectors);
  // In both sums, the row after the last is the bias.
  const int count = gridDim.x * gridDim.y;
  const float* const shares = job.shares + blockIdx.z * count * block.squeezed;
  sum_columns(
      count + 1, block.squeezed,
      [&](int row, int column) {
        return scaled((row < count ? shares + row * block.squeezed : squeeze_bias) + column);
      },
      [&](int column, float sum) { hidden[column] = apply(block.squeeze_epilogue, sum, 0); });
  sum_columns(
      block.squeezed + 1, place.channels,
      [&](int row, int column) {
        return scaled(weights + row * channels + column, row < block.squeezed ? hidden[row] : 1);
      },
      [&](int column, float sum) { gates[column] = finish_gate(block, sum); });
  float factors[vector_width];
  load_floats(gates + place.channel, factors);
  for (int first = place.pixel; first < place.end; first += Place::batch * place.step) {
    HalfVector next[Place::batch];
    place.load(job, first + Place::batch * place.step, next);
#pragma unroll
    for (int index = 0; index < Place::batch; ++index) {
#pragma unroll
      for (int pair = 0; pair < vector_width / 2; ++pair) {
        const float2 values = __half22float2(vectors[index].pairs[pair]);
        vectors[index].pairs[pair] =
            __floats2half2_rn(values.x * factors[2 * pair], values.y * factors[2 * pair + 1]);
      }
      if (const int at = first + index * place.step; at < place.end) {
        store_vector(job.output + at * block.output_pitch + place.first_channel + place.channel,
                     vectors[index]);
      }
      vectors[index] = next[index];
    }
  }
}

int slice_for(const ImageShape& image) {
  constexpr int few_channels = 160;
  return image.channels <= few_channels && image.channels % widest_slice != 0 ? widest_slice / 2
                                                                              : widest_slice;
}

// Enough blocks to fill a large card, while each thread still has a few pixels.
dim3 grid_for(const ImageShape& image) {
  constexpr unsigned wanted_blocks = 512;
  constexpr unsigned most_parts = 16;
  const unsigned slices = blocks_for(image.channels, slice_for(image));
  const int least_pixels = Place::batch * block_threads * vector_width / slice_for(image);
  return {slices,
          std::clamp(std::min(wanted_blocks / (slices * image.batch),
                              static_cast<unsigned>(image.height * image.width / least_pixels)),
                     1U, most_parts),
          static_cast<unsigned>(image.batch)};
}

}  // namespace

std::size_t workspace_bytes(const Excitation& block) {
  const dim3 grid = grid_for(block.input);
  return sizeof(float) * grid.x * grid.y * grid.z * block.squeezed;
}

void launch_excitation(const Excitation& block, const void* input, void* output, float* workspace,
                       gpu::StreamView stream) {
  const ImageShape& image = block.input;
  const dim3 grid = grid_for(image);
  const Job job{block,
                slice_for(image),
                static_cast<int>(blocks_for(std::int64_t{image.height} * image.width, grid.y)),
                static_cast<const __half*>(input),
                static_cast<__half*>(output),
                workspace};
  launch_dependent(squeeze, grid, block_threads, 0, stream, job);
  launch_dependent(excite, grid, block_threads, 0, stream, job);
  gpu::check(cudaGetLastError(), "launch a squeeze-and-excitation");
}

}  // namespace saccade::kernels
