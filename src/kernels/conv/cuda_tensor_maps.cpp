#include <cstdint>
#include <string>

#include "gpu/cuda_versions.h"
#include "kernels/conv/tensor_maps.h"

namespace saccade::kernels {
namespace {

// One axis of an FP16 tensor, and of the boxes that are copied from it.
struct Axis {
  int size = 0;
  std::int64_t stride = 0;
  int box = 0;
  int step = 1;
};

CUtensorMapSwizzle swizzle_for(int chunk) {
  return chunk == 64   ? CU_TENSOR_MAP_SWIZZLE_128B
         : chunk == 32 ? CU_TENSOR_MAP_SWIZZLE_64B
                       : CU_TENSOR_MAP_SWIZZLE_32B;
}

void check(CUresult status) {
  if (status != CUDA_SUCCESS) {
    throw TensorMapError("cannot describe a layer's tensor: driver error " +
                         std::to_string(status));
  }
}

CUtensorMap map_tensor(const void* data, const std::array<Axis, 4>& axes) {
  static const auto encode =
      gpu::driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  std::array<cuuint64_t, 4> sizes{};
  std::array<cuuint64_t, 4> strides{};
  std::array<cuuint32_t, 4> box{};
  std::array<cuuint32_t, 4> steps{};
  for (std::size_t index = 0; index < axes.size(); ++index) {
    sizes[index] = axes[index].size;
    strides[index] = axes[index].stride * element_size(Element::f16);
    box[index] = axes[index].box * axes[index].step;
    steps[index] = axes[index].step;
  }
  // Reading ahead would fetch the other channels of a wider tensor.
  const bool is_whole_lines = axes[0].size == axes[1].stride || axes[0].size >= 64;
  CUtensorMap map;
  check(
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, axes.size(), const_cast<void*>(data),
             sizes.data(), &strides[1], box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
             swizzle_for(axes[0].box),
             is_whole_lines ? CU_TENSOR_MAP_L2_PROMOTION_L2_128B : CU_TENSOR_MAP_L2_PROMOTION_NONE,
             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

}  // namespace

CUtensorMap map_boxes(const ConvShape& shape, const Tiling& tiling, const TileLayout& layout,
                      const void* data) {
  const ImageShape& image = layout.input;
  const std::int64_t row = std::int64_t{image.width} * image.pitch;
  return map_tensor(data, {{{image.channels, 1, tiling.chunk},
                            {image.width, image.pitch, layout.box_width, shape.window.stride[1]},
                            {image.height, row, layout.box_height, shape.window.stride[0]},
                            {image.batch, row * image.height, 1}}});
}

// A product leaves a thread with pairs of columns. The copy puts filter 8u + 2j + e in the order
// (j, u, e), so that four such pairs are adjacent filters, which it stores at once.
CUtensorMap map_weights(const ConvShape& shape, int chunk, int filters, const void* data) {
  const int length = shape.weight_count() / shape.output.channels;
  return map_tensor(data, {{{length, 1, chunk},
                            {2, length, 2},
                            {shape.output.channels / 8, std::int64_t{8} * length, filters / 8},
                            {4, std::int64_t{2} * length, 4}}});
}

CUtensorMap map_rows(const ImageShape& image, int chunk, int rows, const void* data) {
  const std::int64_t all = std::int64_t{image.pixels()} * image.pitch;
  return map_tensor(data, {{{image.channels, 1, chunk},
                            {image.pixels(), image.pitch, rows},
                            {1, all, 1},
                            {1, all, 1}}});
}

CUtensorMap map_heads(const Heads& heads, const std::array<int, 4>& sizes, int rows) {
  return map_tensor(heads.data, {{{sizes[0], 1, sizes[0]},
                                  {sizes[1], heads.row_stride, rows},
                                  {sizes[2], heads.head_stride, 1},
                                  {sizes[3], heads.sample_stride, 1}}});
}

CUtensorMap map_windows(const ConvShape& shape, int chunk, int rows, const void* data) {
  static const auto encode =
      gpu::driver_function<decltype(cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col");
  const ImageShape& image = shape.input;
  const Window& window = shape.window;
  const auto size = [](int number) { return static_cast<cuuint32_t>(number); };
  const std::array<cuuint64_t, 4> sizes{size(image.channels), size(image.width), size(image.height),
                                        size(image.batch)};
  const cuuint64_t pixel = cuuint64_t{size(image.pitch)} * element_size(Element::f16);
  const std::array strides{pixel, pixel * sizes[1], pixel * sizes[1] * sizes[2]};
  // Where windows' corners may lie, from the picture's first and from its last pixel.
  const auto from_last = [&](int axis) {
    return window.pad_after[axis] - (window.size[axis] - 1) * window.dilation[axis];
  };
  const std::array first{-window.pad_before[1], -window.pad_before[0]};
  const std::array last{from_last(1), from_last(0)};
  const std::array steps{size(1), size(window.stride[1]), size(window.stride[0]), size(1)};
  CUtensorMap map;
  check(encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, sizes.size(), const_cast<void*>(data),
               sizes.data(), strides.data(), first.data(), last.data(), chunk, rows, steps.data(),
               CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_for(chunk),
               CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

}  // namespace saccade::kernels
