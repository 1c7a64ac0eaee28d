#include "kernels/layers/windows.h"
#include "kernels/vectors.cuh"

namespace saccade::kernels {
namespace {

template <typename Number>
__device__ const Number* numbers(const void* data) {
  return static_cast<const Number*>(data);
}

struct Pixel {
  int index;
  int sample;
  int y;
  int x;
};

// Splits a thread's index into a pixel and a place among that pixel's channels.
class PixelGrid {
 public:
  PixelGrid(const ImageShape& image, int places)
      : count(image.pixels() * places),
        places_(places),
        width_(image.width),
        height_(image.height) {}

  __device__ Pixel locate(unsigned index, int& place) const {
    place = places_.peel(index);
    const int pixel = static_cast<int>(index);
    const int x = width_.peel(index);
    const int y = height_.peel(index);
    return {pixel, static_cast<int>(index), y, x};
  }

  unsigned count;

 private:
  Divisor places_;
  Divisor width_;
  Divisor height_;
};

// Calls visit(tap, offset) for each input pixel under the output pixel's window.
template <int Size = 0, typename Visit>
__device__ void for_each_tap(const Window& window, const ImageShape& input, const Pixel& pixel,
                             Visit visit) {
  const int rows = Size > 0 ? Size : window.size[0];
  const int columns = Size > 0 ? Size : window.size[1];
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    const int y = pixel.y * window.stride[0] - window.pad_before[0] + row * window.dilation[0];
#pragma unroll
    for (int column = 0; column < columns; ++column) {
      const int x = pixel.x * window.stride[1] - window.pad_before[1] + column * window.dilation[1];
      if (y >= 0 && y < input.height && x >= 0 && x < input.width) {
        visit(row * columns + column,
              ((pixel.sample * input.height + y) * input.width + x) * input.pitch);
      }
    }
  }
}

template <typename Number>
__device__ float convolve(const ConvShape& shape, const ConvData& data, const Pixel& pixel,
                          int filter) {
  float sum = data.bias[filter];
  const int group = filter / shape.group_filters;
  if (group < shape.groups) {
    for_each_tap(shape.window, shape.input, pixel, [&](int tap, int offset) {
      const Number* input = numbers<Number>(data.input) + offset + group * shape.group_channels;
      const Number* weights = numbers<Number>(data.weights) + shape.weight_index(filter, tap, 0);
      for (int channel = 0; channel < shape.group_channels; ++channel) {
        sum += static_cast<float>(input[channel]) * static_cast<float>(weights[channel]);
      }
    });
  }
  const float residual = shape.epilogue.residual == Residual::none
                             ? 0
                             : static_cast<float>(numbers<Number>(
                                   data.residual)[pixel.index * shape.residual_pitch + filter]);
  return apply(shape.epilogue, sum, residual);
}

template <typename Number>
__global__ void direct_conv(const __grid_constant__ ConvShape shape, ConvData data,
                            PixelGrid grid) {
  follow_previous_kernel();
  if (thread_index() < grid.count) {
    int filter = 0;
    const Pixel pixel = grid.locate(thread_index(), filter);
    static_cast<Number*>(data.output)[pixel.index * shape.output.pitch + filter] =
        convolve<Number>(shape, data, pixel, filter);
  }
}

template <typename Number, typename Weight>
__device__ void accumulate(float (&sums)[vector_width], const Number* input, const Weight* weight) {
  float inputs[vector_width];
  float weights[vector_width];
  load_floats(input, inputs);
  load_floats(weight, weights);
#pragma unroll
  for (int lane = 0; lane < vector_width; ++lane) {
    sums[lane] += inputs[lane] * weights[lane];
  }
}

__device__ void finish(const Epilogue& epilogue, float (&sums)[vector_width],
                       const float (&residuals)[vector_width]) {
  if (epilogue.activation == Function::silu && epilogue.residual == Residual::none) {
    // The exact division and exponential would cost more than the convolution.
#pragma unroll
    for (float& sum : sums) {
      sum = __fdividef(sum, 1 + __expf(-sum));
    }
    return;
  }
#pragma unroll
  for (int lane = 0; lane < vector_width; ++lane) {
    sums[lane] = apply(epilogue, sums[lane], residuals[lane]);
  }
}

template <typename Number>
__global__ void depthwise_conv(const __grid_constant__ ConvShape shape, ConvData data,
                               PixelGrid grid) {
  follow_previous_kernel();
  if (thread_index() >= grid.count) {
    return;
  }
  int channel = 0;
  const Pixel pixel = grid.locate(thread_index(), channel);
  channel *= vector_width;
  float sums[vector_width];
  load_floats(data.bias + channel, sums);
  for_each_tap(shape.window, shape.input, pixel, [&](int tap, int offset) {
    accumulate(sums, numbers<Number>(data.input) + offset + channel,
               numbers<Number>(data.weights) + tap * shape.groups + channel);
  });
  float residuals[vector_width] = {};
  if (shape.epilogue.residual != Residual::none) {
    load_floats(numbers<Number>(data.residual) + pixel.index * shape.residual_pitch + channel,
                residuals);
  }
  finish(shape.epilogue, sums, residuals);
  store_floats(static_cast<Number*>(data.output) + pixel.index * shape.output.pitch + channel,
               sums);
}

// A thread for each pixel, with all its channels in registers.
template <int Vectors>
__global__ void separable_conv(const __grid_constant__ Separable layer, PixelGrid grid) {
  constexpr int channels = Vectors * vector_width;
  extern __shared__ float4 shared[];
  float* const weights = reinterpret_cast<float*>(shared);
  for (int index = threadIdx.x; index < layer.weight_count(); index += blockDim.x) {
    weights[index] = layer.weights[index];
  }
  follow_previous_kernel();
  __syncthreads();
  if (thread_index() >= grid.count) {
    return;
  }
  int unused = 0;
  const Pixel pixel = grid.locate(thread_index(), unused);
  constexpr float no_residual[vector_width] = {};
  float between[Vectors][vector_width];
#pragma unroll
  for (int vector = 0; vector < Vectors; ++vector) {
    const int first = vector * vector_width;
    load_floats(weights + Separable::taps * channels + first, between[vector]);
    for_each_tap<3>(layer.window, layer.input_shape, pixel, [&](int tap, int offset) {
      accumulate(between[vector], numbers<__half>(layer.input) + offset + first,
                 weights + tap * channels + first);
    });
    finish(layer.depthwise_epilogue, between[vector], no_residual);
  }
  const int filters = layer.output_shape.channels;
  const float* const rows = weights + (Separable::taps + 1) * channels;
  for (int first = 0; first < filters; first += vector_width) {
    float sums[vector_width];
    load_floats(rows + filters * channels + first, sums);
#pragma unroll
    for (int part = 0; part < vector_width * Vectors; ++part) {
      float factors[vector_width];
      load_floats(rows + first * channels + part * vector_width, factors);
#pragma unroll
      for (int lane = 0; lane < vector_width; ++lane) {
        sums[part / Vectors] += between[part % Vectors][lane] * factors[lane];
      }
    }
    finish(layer.pointwise_epilogue, sums, no_residual);
    store_floats(
        static_cast<__half*>(layer.output) + pixel.index * layer.output_shape.pitch + first, sums);
  }
}

template <int Size>
__global__ void max_pool(Window window, ImageShape input_shape, const __half* input,
                         int output_pitch, __half* output, PixelGrid grid) {
  follow_previous_kernel();
  if (thread_index() >= grid.count) {
    return;
  }
  int channel = 0;
  const Pixel pixel = grid.locate(thread_index(), channel);
  channel *= vector_width;
  HalfVector largest;
  for (__half2& pair : largest.pairs) {
    pair = __float2half2_rn(-INFINITY);
  }
  for_each_tap<Size>(window, input_shape, pixel, [&](int /*tap*/, int offset) {
    const HalfVector values = load_vector(input + offset + channel);
#pragma unroll
    for (int pair = 0; pair < vector_width / 2; ++pair) {
      largest.pairs[pair] = __hmax2(largest.pairs[pair], values.pairs[pair]);
    }
  });
  store_vector(output + pixel.index * output_pitch + channel, largest);
}

template <typename Number>
__global__ void max_pool_scalars(Window window, ImageShape input_shape, const Number* input,
                                 int output_pitch, Number* output, PixelGrid grid) {
  follow_previous_kernel();
  if (thread_index() >= grid.count) {
    return;
  }
  int channel = 0;
  const Pixel pixel = grid.locate(thread_index(), channel);
  float largest = -INFINITY;
  for_each_tap(window, input_shape, pixel, [&](int /*tap*/, int offset) {
    largest = fmaxf(largest, static_cast<float>(input[offset + channel]));
  });
  output[pixel.index * output_pitch + channel] = largest;
}

__device__ std::uint32_t scramble(std::uint32_t bits) {
  bits = (bits ^ (bits >> 16)) * 0x45D9F3BU;
  bits = (bits ^ (bits >> 16)) * 0x45D9F3BU;
  return bits ^ (bits >> 16);
}

template <typename Number>
__global__ void fill_random(Number* data, std::size_t count, float limit, std::uint32_t seed) {
  if (thread_index() < count) {
    const auto bits = static_cast<int>(scramble(thread_index() + scramble(seed)));
    data[thread_index()] = static_cast<float>(bits) * 0x1p-31F * limit;
  }
}

template <typename Number>
__device__ bool is_poison(Number number) {
  unsigned char bytes[sizeof number];
  memcpy(bytes, &number, sizeof number);
  bool poison = true;
  for (const unsigned char byte : bytes) {
    poison = poison && byte == poison_byte;
  }
  return poison;
}

template <typename Number>
__global__ void spot_check(const __grid_constant__ ConvShape shape, ConvData data, PixelGrid grid,
                           float tolerance, int* mismatches) {
  // The first and last pixels, where padding and partial tiles are, and a scattering of the rest.
  const unsigned near = thread_index() / 8 % grid.count;
  const unsigned index = thread_index() % 8 == 0   ? near
                         : thread_index() % 8 == 1 ? grid.count - 1 - near
                                                   : scramble(thread_index()) % grid.count;
  int filter = 0;
  const Pixel pixel = grid.locate(index, filter);
  const Number found = numbers<Number>(data.output)[index];
  bool agrees = is_poison(found);
  if (filter < shape.output.channels) {
    const float expected = convolve<Number>(shape, data, pixel, filter);
    agrees = fabsf(static_cast<float>(found) - expected) <= tolerance * (1 + fabsf(expected));
  }
  if (!agrees) {
    atomicAdd(mismatches, 1);
  }
}

bool is_square(const Window& window, int size) {
  return window.size[0] == size && window.size[1] == size;
}

}  // namespace

void launch_direct_conv(const ConvShape& shape, const ConvData& data, gpu::StreamView stream) {
  const PixelGrid grid(shape.output, shape.output.channels);
  const auto kernel =
      with_number(shape.output.element, [](auto zero) { return &direct_conv<decltype(zero)>; });
  launch_dependent(kernel, blocks_for(grid.count), block_threads, 0, stream, shape, data, grid);
  gpu::check(cudaGetLastError(), "launch a convolution");
}

void launch_depthwise_conv(const ConvShape& shape, const ConvData& data, gpu::StreamView stream) {
  const PixelGrid grid(shape.output, shape.output.channels / vector_width);
  const auto kernel =
      with_number(shape.output.element, [](auto zero) { return &depthwise_conv<decltype(zero)>; });
  launch_dependent(kernel, blocks_for(grid.count), block_threads, 0, stream, shape, data, grid);
  gpu::check(cudaGetLastError(), "launch a depthwise convolution");
}

void launch_separable_conv(const Separable& layer, gpu::StreamView stream) {
  const std::array<void (*)(Separable, PixelGrid), max_separable_channels / vector_width> kernels{
      separable_conv<1>, separable_conv<2>, separable_conv<3>, separable_conv<4>};
  const PixelGrid grid(layer.output_shape, 1);
  const auto kernel = kernels.at(layer.input_shape.channels / vector_width - 1);
  launch_dependent(kernel, blocks_for(grid.count), block_threads,
                   layer.weight_count() * sizeof(float), stream, layer, grid);
  gpu::check(cudaGetLastError(), "launch a separable convolution");
}

void launch_max_pool(const Window& window, const ImageShape& input_shape, const void* input,
                     const ImageShape& output_shape, void* output, gpu::StreamView stream) {
  if (output_shape.element == Element::f16) {
    const PixelGrid grid(output_shape, output_shape.channels / vector_width);
    const auto kernel = is_square(window, 5) ? max_pool<5> : max_pool<0>;
    launch_dependent(kernel, blocks_for(grid.count), block_threads, 0, stream, window, input_shape,
                     static_cast<const __half*>(input), output_shape.pitch,
                     static_cast<__half*>(output), grid);
  } else {
    const PixelGrid grid(output_shape, output_shape.channels);
    with_number(output_shape.element, [&](auto zero) {
      using Number = decltype(zero);
      launch_dependent(max_pool_scalars<Number>, blocks_for(grid.count), block_threads, 0, stream,
                       window, input_shape, static_cast<const Number*>(input), output_shape.pitch,
                       static_cast<Number*>(output), grid);
    });
  }
  gpu::check(cudaGetLastError(), "launch a pooling layer");
}

void launch_fill_random(void* data, Element element, std::size_t count, float limit,
                        std::uint32_t seed, gpu::StreamView stream) {
  const unsigned blocks = blocks_for(static_cast<std::int64_t>(count));
  with_number(element, [&](auto zero) {
    using Number = decltype(zero);
    const auto kernel = fill_random<Number>;
    kernel<<<blocks, block_threads, 0, stream>>>(static_cast<Number*>(data), count, limit, seed);
  });
  gpu::check(cudaGetLastError(), "launch a random fill");
}

void launch_spot_check(const ConvShape& shape, const ConvData& data, int* mismatches,
                       gpu::StreamView stream) {
  constexpr int samples = 4096;
  constexpr int threads = 32;
  const Element element = shape.output.element;
  const auto kernel = with_number(element, [](auto zero) { return &spot_check<decltype(zero)>; });
  kernel<<<samples / threads, threads, 0, stream>>>(shape, data,
                                                    PixelGrid(shape.output, shape.output.pitch),
                                                    traits_of(element).tolerance, mismatches);
  gpu::check(cudaGetLastError(), "launch a convolution's check");
}

}  // namespace saccade::kernels
