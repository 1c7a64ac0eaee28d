#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/operations.h"
#include "gpu/cuda_owners.h"

// Layers that slide a window over NHWC images. A layer's images and weights have one element.
namespace saccade::kernels {

// Channels and pitches are multiples of 8, and data is aligned to 16 bytes.
struct ImageShape {
  int batch = 0;
  int height = 0;
  int width = 0;
  int channels = 0;
  int pitch = 0;  // Elements from one pixel to the next.
  Element element = Element::f16;

  constexpr int pixels() const { return batch * height * width; }
  constexpr std::size_t bytes() const {
    return std::size_t{1} * pixels() * pitch * element_size(element);
  }
  constexpr ImageShape dense() const { return {batch, height, width, channels, channels, element}; }
};

struct ConvShape {
  ImageShape input;
  ImageShape output;
  int residual_pitch = 0;
  Window window;
  // Groups need not cover all the channels. Outputs that they leave get only the epilogue.
  int groups = 1;
  int group_channels = 0;
  int group_filters = 0;
  Epilogue epilogue;

  constexpr bool is_depthwise() const { return group_channels == 1 && group_filters == 1; }

  // Whether our tensor-core kernels have its element, grouping and epilogue.
  constexpr bool suits_tensor_cores() const {
    const Function activation = epilogue.activation;
    const bool takes_residual = activation != Function::hard_swish && !is_rare(activation);
    return input.element == Element::f16 && groups == 1 && group_channels == input.channels &&
           group_filters == output.channels && activation != Function::sigmoid &&
           (takes_residual || epilogue.residual == Residual::none);
  }

  constexpr int weight_count() const {
    return groups * group_filters * window.size[0] * window.size[1] * group_channels;
  }

  // `tap` counts the window's places row by row. Depthwise weights have their filters innermost.
  constexpr int weight_index(int filter, int tap, int channel) const {
    return is_depthwise()
               ? tap * groups + filter
               : (filter * window.size[0] * window.size[1] + tap) * group_channels + channel;
  }
};

struct ConvData {
  const void* input = nullptr;
  const void* weights = nullptr;
  const float* bias = nullptr;  // One for each output channel.
  const void* residual = nullptr;
  void* output = nullptr;
  bool backwards = false;  // Asks to start from the last pixel, which may still be in the cache.
};

// Takes any shape, slowly.
void launch_direct_conv(const ConvShape& shape, const ConvData& data, gpu::StreamView stream);

// Needs a group for each channel.
void launch_depthwise_conv(const ConvShape& shape, const ConvData& data, gpu::StreamView stream);

// A 3x3 depthwise convolution and a 1x1 one between FP16 images, in FP32 throughout. The channels
// keep within max_separable_channels and max_separable_filters.
struct Separable {
  ImageShape input_shape;
  ImageShape output_shape;
  Window window;
  Epilogue depthwise_epilogue;
  Epilogue pointwise_epilogue;
  const void* input = nullptr;
  // Rows of one number for each input channel: the depthwise layer's 9 taps, then its bias, then
  // each filter of the pointwise layer. That layer's bias follows.
  const float* weights = nullptr;
  void* output = nullptr;

  static constexpr int taps = 9;

  constexpr int weight_count() const {
    return (taps + 1 + output_shape.channels) * input_shape.channels + output_shape.channels;
  }
};

void launch_separable_conv(const Separable& layer, gpu::StreamView stream);

void launch_max_pool(const Window& window, const ImageShape& input_shape, const void* input,
                     const ImageShape& output_shape, void* output, gpu::StreamView stream);

// For trying out a convolution's implementations.

// Seeded numbers from -limit to limit.
void launch_fill_random(void* data, Element element, std::size_t count, float limit,
                        std::uint32_t seed, gpu::StreamView stream);

constexpr int poison_byte = 0xFF;

// Recomputes a few thousand outputs directly, and adds those that differ to `mismatches`. The
// output must have been filled with `poison_byte`, which the gaps between its pixels must still
// hold. For FP32 the check is close enough to catch operands that were rounded to TF32.
void launch_spot_check(const ConvShape& shape, const ConvData& data, int* mismatches,
                       gpu::StreamView stream);

}  // namespace saccade::kernels
