#include "kernels/conv/depthwise.h"
#include "kernels/vectors.cuh"

namespace saccade::kernels {
namespace {

constexpr int size = 3;
constexpr int strip_rows = 5;
// A whole vector's weights would take too many registers.
constexpr int strip_channels = 4;
constexpr int threads = 128;

struct alignas(8) Quad {
  __half2 pairs[strip_channels / 2];
};

__device__ Quad load_quad(const void* data, int offset) {
  const uint2 bits = *reinterpret_cast<const uint2*>(static_cast<const __half*>(data) + offset);
  Quad quad;
  memcpy(static_cast<void*>(&quad), &bits, sizeof bits);
  return quad;
}

__device__ void widen(const Quad& quad, float (&values)[strip_channels]) {
#pragma unroll
  for (int pair = 0; pair < strip_channels / 2; ++pair) {
    values[2 * pair] = __low2float(quad.pairs[pair]);
    values[2 * pair + 1] = __high2float(quad.pairs[pair]);
  }
}

struct Strips {
  unsigned count;
  Divisor per_pixel;
  Divisor per_row;
  Divisor per_column;
};

// `Plain` layers have no residual, and SiLU or no activation.
template <bool Plain>
__device__ void write(const ConvShape& shape, const ConvData& data, int pixel, int channel,
                      float (&sums)[strip_channels]) {
  if constexpr (!Plain) {
    float residuals[strip_channels] = {};
    if (shape.epilogue.residual != Residual::none) {
      widen(load_quad(data.residual, pixel * shape.residual_pitch + channel), residuals);
    }
#pragma unroll
    for (int lane = 0; lane < strip_channels; ++lane) {
      sums[lane] = apply(shape.epilogue, sums[lane], residuals[lane]);
    }
  } else if (shape.epilogue.activation == Function::silu) {
#pragma unroll
    for (float& sum : sums) {
      sum = __fdividef(sum, 1 + __expf(-sum));
    }
  }
  const Quad quad{{__floats2half2_rn(sums[0], sums[1]), __floats2half2_rn(sums[2], sums[3])}};
  uint2 bits;
  memcpy(&bits, static_cast<const void*>(&quad), sizeof bits);
  *reinterpret_cast<uint2*>(static_cast<__half*>(data.output) + pixel * shape.output.pitch +
                            channel) = bits;
}

// A thread takes a few channels down a few rows, so that it loads and widens its weights once, and
// each input once for all the rows that use it.
template <int Stride, bool Plain>
__global__ void __launch_bounds__(threads)
    depthwise_strips(const __grid_constant__ ConvShape shape, ConvData data, Strips strips) {
  constexpr int input_rows = (strip_rows - 1) * Stride + size;
  follow_previous_kernel();
  unsigned sample = thread_index();
  if (sample >= strips.count) {
    return;
  }
  const int channel = strips.per_pixel.peel(sample) * strip_channels;
  const int x = strips.per_row.peel(sample);
  const int top = strips.per_column.peel(sample) * strip_rows;
  const ImageShape& from = shape.input;
  const int first_y = top * Stride - shape.window.pad_before[0];
  const int first_x = x * Stride - shape.window.pad_before[1];
  Quad inputs[input_rows][size] = {};
#pragma unroll
  for (int row = 0; row < input_rows; ++row) {
    const int line =
        (static_cast<int>(sample) * from.height + first_y + row) * from.width + first_x;
#pragma unroll
    for (int column = 0; column < size; ++column) {
      if (first_y + row >= 0 && first_y + row < from.height && first_x + column >= 0 &&
          first_x + column < from.width) {
        inputs[row][column] = load_quad(data.input, (line + column) * from.pitch + channel);
      }
    }
  }
  float weights[size * size][strip_channels];
#pragma unroll
  for (int tap = 0; tap < size * size; ++tap) {
    widen(load_quad(data.weights, tap * shape.groups + channel), weights[tap]);
  }
  const float4 bias = *reinterpret_cast<const float4*>(data.bias + channel);
#pragma unroll
  for (int row = 0; row < strip_rows; ++row) {
    float sums[] = {bias.x, bias.y, bias.z, bias.w};
#pragma unroll
    for (int tap = 0; tap < size * size; ++tap) {
      float values[strip_channels];
      widen(inputs[row * Stride + tap / size][tap % size], values);
#pragma unroll
      for (int lane = 0; lane < strip_channels; ++lane) {
        sums[lane] += values[lane] * weights[tap][lane];
      }
    }
    if (top + row < shape.output.height) {
      write<Plain>(shape, data, (sample * shape.output.height + top + row) * shape.output.width + x,
                   channel, sums);
    }
  }
}

}  // namespace

bool launch_depthwise_strips(const ConvShape& shape, const ConvData& data, gpu::StreamView stream) {
  const Window& window = shape.window;
  const int stride = window.stride[0];
  if (shape.output.element != Element::f16 || window.size != std::array{size, size} ||
      window.dilation != std::array{1, 1} || window.stride[1] != stride || stride > 2) {
    return false;
  }
  const Epilogue& epilogue = shape.epilogue;
  const bool plain =
      epilogue.residual == Residual::none &&
      (epilogue.activation == Function::silu || epilogue.activation == Function::identity);
  const std::array kernels{depthwise_strips<1, false>, depthwise_strips<1, true>,
                           depthwise_strips<2, false>, depthwise_strips<2, true>};
  const ImageShape& to = shape.output;
  const int per_pixel = to.channels / strip_channels;
  const auto per_column = static_cast<int>(blocks_for(to.height, strip_rows));
  const Strips strips{static_cast<unsigned>(to.batch * per_column * to.width * per_pixel),
                      Divisor(per_pixel), Divisor(to.width), Divisor(per_column)};
  launch_dependent(kernels[2 * (stride - 1) + (plain ? 1 : 0)], blocks_for(strips.count, threads),
                   threads, 0, stream, shape, data, strips);
  gpu::check(cudaGetLastError(), "launch a depthwise convolution");
  return true;
}

}  // namespace saccade::kernels
