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
  const CUtensorMapSwizzle swizzle = box[0] == 64   ? CU_TENSOR_MAP_SWIZZLE_128B
                                     : box[0] == 32 ? CU_TENSOR_MAP_SWIZZLE_64B
                                                    : CU_TENSOR_MAP_SWIZZLE_32B;
  // Reading ahead would fetch the other channels of a wider tensor.
  const bool is_whole_lines = axes[0].size == axes[1].stride || axes[0].size >= 64;
  CUtensorMap map;
  const CUresult status = encode(
      &map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, axes.size(), const_cast<void*>(data), sizes.data(),
      &strides[1], box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
      is_whole_lines ? CU_TENSOR_MAP_L2_PROMOTION_L2_128B : CU_TENSOR_MAP_L2_PROMOTION_NONE,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    throw TensorMapError("cannot describe a convolution's tensor: driver error " +
                         std::to_string(status));
  }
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
CUtensorMap map_weights(const ConvShape& shape, const Tiling& tiling, const void* data) {
  const int length = shape.weight_count() / shape.output.channels;
  return map_tensor(
      data, {{{length, 1, tiling.chunk},
              {2, length, 2},
              {shape.output.channels / 8, std::int64_t{8} * length, tiling.form.filters / 8},
              {4, std::int64_t{2} * length, 4}}});
}

}  // namespace saccade::kernels
