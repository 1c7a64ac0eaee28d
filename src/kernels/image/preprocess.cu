#include "kernels/image/preprocess.h"

#include <cuda_fp16.h>

#include <cstdint>
#include <string>

#include "base/error.h"
#include "compute/filtered_sampling.h"
#include "compute/linear_sampling.h"
#include "kernels/image/area_tile.cuh"
#include "kernels/vectors.cuh"

namespace saccade::kernels {
namespace {

constexpr int vectors_for(int block) {
  return (block * block * 3 + vector_width - 1) / vector_width;
}

// A thread's pixels. With a Block of 2 or an image's block of 1, they are one of the image's
// blocks, and are written as whole vectors. A larger block has a thread for each pixel.
template <int Block, typename Number>
struct Cell {
  // levels(x, y) gives those of the pixel at that place in the cell.
  template <typename Levels>
  __device__ __forceinline__ void write(const InputFormat& format, Levels levels) const {
    if (left >= format.width || top >= format.height) {
      return;
    }
    float values[used_vectors * vector_width] = {};
#pragma unroll
    for (int pixel = 0; pixel < Block * Block; ++pixel) {
      const auto channels = normalize(format, levels(pixel % Block, pixel / Block));
      values[pixel * 3] = channels[0];
      values[pixel * 3 + 1] = channels[1];
      values[pixel * 3 + 2] = channels[2];
    }
    if (Block > 1 || image.block == 1) {
      store_block(block_at(format, Block), values);
    } else {
      store_pixel(block_at(format, image.block), values);
    }
  }

  static constexpr int used_vectors = vectors_for(Block);

  __device__ __forceinline__ Number* block_at(const InputFormat& format, unsigned side) const {
    const std::size_t row = std::size_t{blockIdx.z} * (format.height / side) + top / side;
    return static_cast<Number*>(image.data) +
           (row * (format.width / side) + left / side) * image.pitch;
  }

  __device__ __forceinline__ void store_block(Number* block, const float* values) const {
#pragma unroll
    for (int vector = 0; vector < used_vectors; ++vector) {
      const float* next = values + vector * vector_width;
      store_floats(block + vector * vector_width,
                   {next[0], next[1], next[2], next[3], next[4], next[5], next[6], next[7]});
    }
    for (int spare = used_vectors * vector_width; spare < image.pitch; spare += vector_width) {
      store_floats(block + spare, {0.0F});
    }
  }

  __device__ __forceinline__ void store_pixel(Number* block, const float* values) const {
    const int pixels = image.block * image.block;
    const int pixel = top % image.block * image.block + left % image.block;
#pragma unroll
    for (int channel = 0; channel < 3; ++channel) {
      block[pixel * 3 + channel] = static_cast<Number>(values[channel]);
    }
    for (int spare = pixels * 3 + pixel; spare < image.pitch; spare += pixels) {
      block[spare] = static_cast<Number>(0.0F);
    }
  }

  int left;  // In pixels of the input.
  int top;
  ImageView image;
};

// Each format has a kernel without the code, the registers and the memory of filters it never uses.
enum class Filters { linear, linear_and_area, pillow };

template <Filters Used, typename Sample, int Block, typename Number>
__device__ __forceinline__ void write_cell(const FrameSlot& given, const InputFormat& format,
                                           const Cell<Block, Number>& cell) {
  if constexpr (Used == Filters::linear_and_area) {
    if (given.by_area) {
      average_tile<Sample, Block>(given, [&](auto levels) {
        cell.write(format, [&](int x, int y) {
          return with_padding(given, format.padding, cell.left + x, cell.top + y,
                              [&](int /*column*/, int /*row*/) { return levels(x, y); });
        });
      });
      return;
    }
  }
  // A copy stays in registers. Through a reference, every pixel would load it again.
  const FrameSlot slot = given;
  cell.write(format, [&](int x, int y) {
    if constexpr (Used == Filters::pillow) {
      return pillow_levels<Sample>(slot, format, cell.left + x, cell.top + y);
    } else {
      return input_levels<Sample>(slot, format.padding, cell.left + x, cell.top + y);
    }
  });
}

// A thread for each cell, and a grid layer for each slot.
template <Filters Used, int Block, typename Number>
__global__ void __launch_bounds__(tile_threads)
    preprocess(const FrameSlot* __restrict__ slots, InputFormat format, ImageView image) {
  const FrameSlot& slot = slots[blockIdx.z];
  if (slot.empty()) {
    return;
  }
  const int column = blockIdx.x * tile_width + threadIdx.x;
  const int row = blockIdx.y * tile_height + threadIdx.y;
  const Cell<Block, Number> cell{column * Block, row * Block, image};
  if (slot.picture.bit_depth > 8) {
    write_cell<Used, std::uint16_t>(slot, format, cell);
  } else {
    write_cell<Used, std::uint8_t>(slot, format, cell);
  }
}

template <int Block, typename Number>
auto choose_kernel(const InputFormat& format) {
  if (format.antialias) {
    return preprocess<Filters::pillow, Block, Number>;
  }
  return format.area_above == never_area ? preprocess<Filters::linear, Block, Number>
                                         : preprocess<Filters::linear_and_area, Block, Number>;
}

}  // namespace

void launch_preprocess(const FrameSlot* slots, int batch, const InputFormat& format,
                       const ImageView& image, gpu::StreamView stream) {
  if (image.block < 1 || image.pitch % vector_width != 0 ||
      image.pitch / vector_width < vectors_for(image.block)) {
    throw Error("preprocessing cannot write blocks of " + std::to_string(image.block) +
                " pixels at a pitch of " + std::to_string(image.pitch));
  }
  const int side = image.block == 2 ? 2 : 1;
  const dim3 grid((format.width / side + tile_width - 1) / tile_width,
                  (format.height / side + tile_height - 1) / tile_height, batch);
  with_number(image.element, [&](auto zero) {
    using Number = decltype(zero);
    const auto kernel =
        side == 1 ? choose_kernel<1, Number>(format) : choose_kernel<2, Number>(format);
    kernel<<<grid, dim3(tile_width, tile_height), 0, stream>>>(slots, format, image);
  });
  gpu::check(cudaGetLastError(), "launching the preprocessing kernel");
}

}  // namespace saccade::kernels
