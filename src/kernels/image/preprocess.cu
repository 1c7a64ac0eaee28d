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

// Stores whole vectors, and then zeros up to the pitch.
template <int Count, typename Number>
__device__ __forceinline__ void store_block(Number* block, int pitch, const float* values) {
  constexpr int used = (Count + vector_width - 1) / vector_width * vector_width;
#pragma unroll
  for (int first = 0; first < used; first += vector_width) {
    float vector[vector_width];
#pragma unroll
    for (int lane = 0; lane < vector_width; ++lane) {
      vector[lane] = first + lane < Count ? values[first + lane] : 0.0F;
    }
    store_floats(block + first, vector);
  }
  for (int spare = used; spare < pitch; spare += vector_width) {
    store_floats(block + spare, {0.0F});
  }
}

// A thread's pixels, which are usually one of the image's blocks.
template <bool IsBlock, typename Number>
struct Cell {
  // levels(x, y) gives those of the pixel at that place in the cell.
  template <typename Levels>
  __device__ __forceinline__ void write(const InputFormat& format, Levels levels) const {
    constexpr int pixels = cell_pixels * cell_pixels;
    if (left >= format.width || top >= format.height) {
      return;
    }
    if constexpr (IsBlock) {
      float values[pixels * 3];
#pragma unroll
      for (int pixel = 0; pixel < pixels; ++pixel) {
        const auto channels = normalize(format, levels(pixel % cell_pixels, pixel / cell_pixels));
        memcpy(values + pixel * 3, &channels, sizeof channels);
      }
      store_block<pixels * 3>(block_at(format, cell_pixels, left, top), image.pitch, values);
    } else {
      // Unrolled, this would not fit in the registers.
#pragma unroll 1
      for (int pixel = 0; pixel < pixels; ++pixel) {
        const int x = pixel % cell_pixels;
        const int y = pixel / cell_pixels;
        store_pixel(format, left + x, top + y, normalize(format, levels(x, y)).data());
      }
    }
  }

  __device__ __forceinline__ Number* block_at(const InputFormat& format, unsigned side, int x,
                                              int y) const {
    const std::size_t row = std::size_t{blockIdx.z} * (format.height / side) + y / side;
    return static_cast<Number*>(image.data) +
           (row * (format.width / side) + x / side) * image.pitch;
  }

  __device__ __forceinline__ void store_pixel(const InputFormat& format, int x, int y,
                                              const float* values) const {
    if (x >= format.width || y >= format.height) {
      return;
    }
    if (image.block == 1) {
      store_block<3>(block_at(format, 1, x, y), image.pitch, values);
      return;
    }
    const unsigned side = image.block;
    Number* block = block_at(format, side, x, y);
    const int pixels = side * side;
    const int pixel = y % side * side + x % side;
#pragma unroll
    for (int channel = 0; channel < 3; ++channel) {
      block[pixel * 3 + channel] = static_cast<Number>(values[channel]);
    }
#pragma unroll 1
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

template <typename Sample, typename AnyCell>
__device__ __forceinline__ void average_cell(const FrameSlot& slot, const InputFormat& format,
                                             const AnyCell& cell) {
  average_tile<Sample>(slot, [&](auto levels) {
    cell.write(format, [&](int x, int y) {
      return with_padding(slot, format.padding, cell.left + x, cell.top + y,
                          [&](int /*column*/, int /*row*/) { return levels(x, y); });
    });
  });
}

template <Filters Used, typename Sample, typename AnyCell>
__device__ __forceinline__ void sample_cell(const FrameSlot& given, const InputFormat& format,
                                            const AnyCell& cell) {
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
template <Filters Used, bool IsBlock, typename Number>
__global__ void __launch_bounds__(tile_threads, 4)
    preprocess(const FrameSlot* __restrict__ slots, InputFormat format, ImageView image) {
  const FrameSlot& slot = slots[blockIdx.z];
  if (slot.empty()) {
    return;
  }
  const int column = blockIdx.x * tile_width + threadIdx.x;
  const int row = blockIdx.y * tile_height + threadIdx.y;
  const Cell<IsBlock, Number> cell{column * cell_pixels, row * cell_pixels, image};
  const bool is_deep = slot.picture.bit_depth > 8;
  if constexpr (Used == Filters::linear_and_area) {
    if (slot.by_area) {
      is_deep ? average_cell<std::uint16_t>(slot, format, cell)
              : average_cell<std::uint8_t>(slot, format, cell);
      return;
    }
  }
  is_deep ? sample_cell<Used, std::uint16_t>(slot, format, cell)
          : sample_cell<Used, std::uint8_t>(slot, format, cell);
}

template <bool IsBlock, typename Number>
auto choose_kernel(const InputFormat& format) {
  if (format.antialias) {
    return preprocess<Filters::pillow, IsBlock, Number>;
  }
  return format.area_above == never_area ? preprocess<Filters::linear, IsBlock, Number>
                                         : preprocess<Filters::linear_and_area, IsBlock, Number>;
}

}  // namespace

void launch_preprocess(const FrameSlot* slots, int batch, const InputFormat& format,
                       const ImageView& image, gpu::StreamView stream) {
  if (image.block < 1 || image.pitch % vector_width != 0 ||
      image.pitch < image.block * image.block * 3) {
    throw Error("preprocessing cannot write blocks of " + std::to_string(image.block) +
                " pixels at a pitch of " + std::to_string(image.pitch));
  }
  const dim3 grid(blocks_for(format.width, tile_width * cell_pixels),
                  blocks_for(format.height, tile_height * cell_pixels), batch);
  with_number(image.element, [&](auto zero) {
    using Number = decltype(zero);
    const auto kernel = image.block == cell_pixels ? choose_kernel<true, Number>(format)
                                                   : choose_kernel<false, Number>(format);
    kernel<<<grid, dim3(tile_width, tile_height), 0, stream>>>(slots, format, image);
  });
  gpu::check(cudaGetLastError(), "launching the preprocessing kernel");
}

}  // namespace saccade::kernels
