#include <algorithm>

#include "kernels/layers/pyramid.h"
#include "kernels/vectors.cuh"

namespace saccade::kernels {
namespace {

constexpr std::size_t most_shared_bytes = 48 << 10;
constexpr unsigned most_threads = 1024;

struct Pyramid {
  ImageShape shape;
  const __half* input;
  __half* output;
  int output_pitch;
  int levels;
  int row_radius;
  int column_radius;
  int depth;  // Vectors of each pixel that a block takes.
  Divisor depths{depth};
  Divisor widths{shape.width};
  Divisor blocks_per_sample{shape.channels / vector_width / depth};
};

// Of the vectors around `centre`, which is at `place` in a line of `length`.
__device__ HalfVector largest_near(const HalfVector* centre, int stride, int place, int length,
                                   int radius) {
  HalfVector largest = *centre;
  for (int distance = 1; distance <= radius; ++distance) {
    const HalfVector before = centre[-min(distance, place) * stride];
    const HalfVector after = centre[min(distance, length - 1 - place) * stride];
#pragma unroll
    for (int pair = 0; pair < vector_width / 2; ++pair) {
      largest.pairs[pair] =
          __hmax2(largest.pairs[pair], __hmax2(before.pairs[pair], after.pairs[pair]));
    }
  }
  return largest;
}

// A block keeps a few channels of one whole image in shared memory, and pools along its rows and
// then its columns.
__global__ void __launch_bounds__(most_threads)
    pool_levels(const __grid_constant__ Pyramid pyramid) {
  extern __shared__ HalfVector planes[];
  follow_previous_kernel();
  const ImageShape& shape = pyramid.shape;
  const int count = shape.height * shape.width * pyramid.depth;
  HalfVector* const along_rows = planes + count;
  unsigned sample = blockIdx.x;
  const int first_vector = pyramid.blocks_per_sample.peel(sample) * pyramid.depth;
  // Calls visit(item, pixel, channel, y, x), and waits for the block.
  const auto for_each_item = [&](auto visit) {
    for (int item = threadIdx.x; item < count; item += blockDim.x) {
      unsigned y = item;
      const int channel = (first_vector + pyramid.depths.peel(y)) * vector_width;
      const int pixel = sample * shape.height * shape.width + y;
      const int x = pyramid.widths.peel(y);
      visit(item, pixel, channel, static_cast<int>(y), x);
    }
    __syncthreads();
  };
  for_each_item([&](int item, int pixel, int channel, int /*y*/, int /*x*/) {
    planes[item] = load_vector(pyramid.input + pixel * shape.pitch + channel);
  });
  for (int level = 0; level < pyramid.levels; ++level) {
    for_each_item([&](int item, int /*pixel*/, int /*channel*/, int /*y*/, int x) {
      along_rows[item] =
          largest_near(planes + item, pyramid.depth, x, shape.width, pyramid.column_radius);
    });
    for_each_item([&](int item, int pixel, int channel, int y, int /*x*/) {
      const HalfVector largest = largest_near(along_rows + item, pyramid.depth * shape.width, y,
                                              shape.height, pyramid.row_radius);
      planes[item] = largest;
      store_vector(pyramid.output + pixel * pyramid.output_pitch + level * shape.channels + channel,
                   largest);
    });
  }
}

void launch_each_level(const Window& window, int levels, ImageShape from, const void* input,
                       int output_pitch, std::byte* output, gpu::StreamView stream) {
  ImageShape to = from;
  to.pitch = output_pitch;
  for (int level = 0; level < levels; ++level) {
    launch_max_pool(window, from, input, to, output, stream);
    from = to;
    input = output;
    output += std::ptrdiff_t{to.channels} * element_size(to.element);
  }
}

}  // namespace

void launch_pool_pyramid(const Window& window, int levels, const ImageShape& input_shape,
                         const void* input, int output_pitch, void* output,
                         gpu::StreamView stream) {
  const int vectors = input_shape.channels / vector_width;
  // Two vectors make a whole sector of memory.
  const int depth = vectors % 2 == 0 ? 2 : 1;
  const unsigned items = input_shape.height * input_shape.width * depth;
  const std::size_t shared_bytes = 2 * sizeof(HalfVector) * items;
  if (input_shape.element != Element::f16 || shared_bytes > most_shared_bytes) {
    launch_each_level(window, levels, input_shape, input, output_pitch,
                      static_cast<std::byte*>(output), stream);
    return;
  }
  const Pyramid pyramid{input_shape,
                        static_cast<const __half*>(input),
                        static_cast<__half*>(output),
                        output_pitch,
                        levels,
                        window.pad_before[0],
                        window.pad_before[1],
                        depth};
  launch_dependent(pool_levels, input_shape.batch * vectors / depth,
                   blocks_for(items, blocks_for(items, most_threads) * 32) * 32, shared_bytes,
                   stream, pyramid);
  gpu::check(cudaGetLastError(), "launch a pooling pyramid");
}

}  // namespace saccade::kernels
