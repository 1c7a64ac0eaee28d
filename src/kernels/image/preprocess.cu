#include "kernels/image/preprocess.h"

#include <cuda_fp16.h>

#include <cstdint>
#include <string>

#include "base/error.h"
#include "compute/filtered_sampling.h"
#include "kernels/vectors.cuh"

namespace saccade::kernels {
namespace {

constexpr int tile_width = 32;
constexpr int tile_height = 8;

constexpr int vectors_for(int block) {
  return (block * block * 3 + vector_width - 1) / vector_width;
}

// A cell is Block x Block pixels, whose channels lie together.
template <int Block, typename Sample, bool Antialias, typename Number>
__device__ __forceinline__ void write_cell(const FrameSlot& slot, const InputFormat& format,
                                           int column, int row, Number* cell, int vectors) {
  constexpr int used_vectors = vectors_for(Block);
  float values[used_vectors * vector_width] = {};
#pragma unroll
  for (int pixel = 0; pixel < Block * Block; ++pixel) {
    const int x = column * Block + pixel % Block;
    const int y = row * Block + pixel / Block;
    const auto channels = normalize(format, sample_levels<Sample, Antialias>(slot, format, x, y));
    values[pixel * 3] = channels[0];
    values[pixel * 3 + 1] = channels[1];
    values[pixel * 3 + 2] = channels[2];
  }
#pragma unroll
  for (int vector = 0; vector < used_vectors; ++vector) {
    const float* next = values + vector * vector_width;
    store_floats(cell + vector * vector_width,
                 {next[0], next[1], next[2], next[3], next[4], next[5], next[6], next[7]});
  }
  for (int vector = used_vectors; vector < vectors; ++vector) {
    store_floats(cell + vector * vector_width, {0.0F});
  }
}

// A thread for each cell, and a grid layer for each slot.
template <int Block, bool Antialias, typename Number>
__global__ void __launch_bounds__(tile_width* tile_height)
    preprocess(const FrameSlot* __restrict__ slots, InputFormat format, Number* __restrict__ image,
               int vectors) {
  const int columns = format.width / Block;
  const int rows = format.height / Block;
  const int column = blockIdx.x * tile_width + threadIdx.x;
  const int row = blockIdx.y * tile_height + threadIdx.y;
  // A copy stays in registers. Through a reference, every pixel would load it again.
  const FrameSlot slot = slots[blockIdx.z];
  if (column >= columns || row >= rows || slot.empty()) {
    return;
  }
  Number* cell =
      image + ((std::size_t{blockIdx.z} * rows + row) * columns + column) * vectors * vector_width;
  if (slot.picture.bit_depth > 8) {
    write_cell<Block, std::uint16_t, Antialias>(slot, format, column, row, cell, vectors);
  } else {
    write_cell<Block, std::uint8_t, Antialias>(slot, format, column, row, cell, vectors);
  }
}

}  // namespace

void launch_preprocess(const FrameSlot* slots, int batch, const InputFormat& format,
                       const ImageView& image, gpu::StreamView stream) {
  const int vectors = image.pitch / vector_width;
  if ((image.block != 1 && image.block != 2) || image.pitch % vector_width != 0 ||
      vectors < vectors_for(image.block)) {
    throw Error("preprocessing cannot write blocks of " + std::to_string(image.block) +
                " pixels at a pitch of " + std::to_string(image.pitch));
  }
  const dim3 grid((format.width / image.block + tile_width - 1) / tile_width,
                  (format.height / image.block + tile_height - 1) / tile_height, batch);
  with_number(image.element, [&](auto zero) {
    using Number = decltype(zero);
    const auto plain =
        image.block == 1 ? preprocess<1, false, Number> : preprocess<2, false, Number>;
    const auto filtered =
        image.block == 1 ? preprocess<1, true, Number> : preprocess<2, true, Number>;
    const auto kernel = format.antialias ? filtered : plain;
    kernel<<<grid, dim3(tile_width, tile_height), 0, stream>>>(
        slots, format, static_cast<Number*>(image.data), vectors);
  });
  gpu::check(cudaGetLastError(), "launching the preprocessing kernel");
}

}  // namespace saccade::kernels
