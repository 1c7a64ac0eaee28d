#include "engine/cuda/conv/trial.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log.h"
#include "kernels/conv/tensor_maps.h"

namespace saccade::engine::cuda {
namespace {

using kernels::ConvShape;

std::size_t output_bytes(const ConvShape& shape) {
  return shape.output.bytes();
}

std::size_t operand_bytes(const ConvShape& shape) {
  return std::max(shape.input.bytes(), std::size_t{1} * shape.output.pixels() *
                                           shape.residual_pitch *
                                           element_size(shape.output.element));
}

std::size_t weight_bytes(const ConvShape& shape) {
  return std::size_t{1} * shape.weight_count() * element_size(shape.input.element);
}

std::size_t bias_bytes(const ConvShape& shape) {
  return sizeof(float) * shape.output.channels;
}

std::size_t most(std::span<const ConvShape> shapes, std::size_t (*bytes)(const ConvShape&)) {
  std::size_t result = 0;
  for (const ConvShape& shape : shapes) {
    result = std::max(result, bytes(shape));
  }
  return result;
}

// The residual is read from another part of the input's random numbers.
constexpr std::size_t operand_shift = 256;

}  // namespace

Trial::Trial(std::span<const ConvShape> shapes, std::size_t workspace_bytes)
    : context_(most(shapes, output_bytes), workspace_bytes),
      operands_(most(shapes, operand_bytes) + operand_shift),
      weights_(most(shapes, weight_bytes)),
      bias_(most(shapes, bias_bytes)) {
  kernels::launch_fill_random(bias_.data(), Element::f32, bias_.size() / sizeof(float), 1, 3,
                              context_.stream.view());
}

std::optional<float> Trial::microseconds(const ConvShape& shape, const Convolution& candidate,
                                         float to_beat) {
  const Element element = shape.input.element;
  if (std::exchange(operand_element_, element) != element) {
    kernels::launch_fill_random(operands_.data(), element, operands_.size() / element_size(element),
                                1, 1, context_.stream.view());
  }
  const int products = shape.window.size[0] * shape.window.size[1] * shape.group_channels;
  kernels::launch_fill_random(weights_.data(), element, shape.weight_count(),
                              3 / std::sqrt(static_cast<float>(products)), 2,
                              context_.stream.view());
  const bool has_residual = shape.epilogue.residual != Residual::none;
  const kernels::ConvData data{
      .input = operands_.data(),
      .weights = weights_.data(),
      .bias = bias_.data<float>(),
      .residual = has_residual ? operands_.data() + operand_shift : nullptr,
      .output = context_.arena.data()};
  try {
    if (is_correct(shape, data, candidate)) {
      return time(data, candidate, to_beat);
    }
    log::debug("{}: {} gives wrong results", to_string(shape), candidate.name);
  } catch (const CudnnError& error) {
    cudaGetLastError();
    log::debug("{}: {}: {}", to_string(shape), candidate.name, error.what());
  } catch (const kernels::TensorMapError& error) {
    log::debug("{}: {}: {}", to_string(shape), candidate.name, error.what());
  }
  return std::nullopt;
}

bool Trial::is_correct(const ConvShape& shape, const kernels::ConvData& data,
                       const Convolution& candidate) {
  const gpu::StreamView stream = context_.stream.view();
  gpu::check(cudaMemsetAsync(data.output, kernels::poison_byte, shape.output.bytes(), stream),
             "fill memory");
  gpu::check(cudaMemsetAsync(mismatches_.data(), 0, mismatches_.size(), stream), "clear memory");
  candidate.launch(data, context_);
  kernels::launch_spot_check(shape, data, mismatches_.data<int>(), stream);
  int mismatches = 0;
  gpu::copy_async(&mismatches, mismatches_.data(), sizeof mismatches, stream);
  context_.stream.synchronize();
  return mismatches == 0;
}

float Trial::time(const kernels::ConvData& data, const Convolution& candidate, float to_beat) {
  constexpr int launches = 4;
  constexpr int rounds = 3;
  // In microseconds. Some of cuDNN's FP32 kernels take most of a second.
  constexpr float long_enough = 2000;
  constexpr float launch_delay = 200;
  const float too_long = std::min(2 * to_beat + launch_delay, long_enough);
  const auto time_once = [&] { return time([&] { candidate.launch(data, context_); }); };
  // Twice, since this thread may have been held up.
  if (const float first = time_once(); first > too_long) {
    if (const float second = time_once(); second > too_long) {
      return std::min(first, second);
    }
  }
  // In a graph, because cuDNN takes longer to launch a small layer than the card takes to run it.
  const gpu::StreamView stream = context_.stream.view();
  const gpu::GraphExec graph(stream, [&] {
    for (int launch = 0; launch < launches; ++launch) {
      candidate.launch(data, context_);
    }
  });
  graph.launch(stream);
  const float all = time([&] {
    for (int round = 0; round < rounds; ++round) {
      graph.launch(stream);
    }
  });
  return all / (launches * rounds);
}

float Trial::time(const std::function<void()>& enqueue) {
  start_.record(context_.stream.view());
  enqueue();
  end_.record(context_.stream.view());
  end_.synchronize();
  return end_.milliseconds_since(start_) * 1000;
}

}  // namespace saccade::engine::cuda
