#include "engine/cuda/weights.h"

#include <algorithm>
#include <vector>

#include "kernels/numbers.h"

namespace saccade::engine::cuda {
namespace {

template <typename Number>
std::vector<Number> arranged(const graph::Tensor& weights, const kernels::ConvShape& shape) {
  std::vector<Number> numbers(shape.weight_count(), Number(0.0F));
  const graph::Shape& sizes = weights.shape;
  const float* next = weights.reals.data();
  for (int filter = 0; filter < sizes[0]; ++filter) {
    for (int channel = 0; channel < sizes[1]; ++channel) {
      for (int tap = 0; tap < sizes[2] * sizes[3]; ++tap) {
        numbers[shape.weight_index(filter, tap, channel)] = Number(*next++);
      }
    }
  }
  return numbers;
}

}  // namespace

std::size_t Weights::estimate_bytes(const graph::Graph& graph, Element layers) {
  const std::size_t each = element_size(layers);
  std::size_t bytes = 0;
  for (const graph::Node& node : graph.nodes) {
    if (const auto* conv = std::get_if<graph::Conv>(&node.operation)) {
      bytes += conv->weights->reals.size() * each;
    } else if (const auto* linear = std::get_if<graph::Linear>(&node.operation)) {
      bytes += linear->weights->reals.size() * each;
    }
  }
  for (const graph::Value& value : graph.values) {
    bytes += value.constant ? value.constant->reals.size() * sizeof(float) : 0;
  }
  return bytes;
}

template <typename Make>
std::byte* Weights::upload(const Sources& sources, Form form, Make make, Element element) {
  const std::tuple key(sources, form, element);
  std::unique_lock lock(mutex_);
  if (const auto found = buffers_.find(key); found != buffers_.end()) {
    return found->second.data();
  }
  lock.unlock();
  const auto numbers = make();
  lock.lock();
  if (!buffers_.contains(key)) {
    gpu::DeviceBuffer buffer(numbers.size() * sizeof numbers[0]);
    gpu::copy_async(buffer.data(), numbers.data(), buffer.size(), stream_.view());
    stream_.synchronize();
    buffers_.emplace(key, std::move(buffer));
  }
  return buffers_.at(key).data();
}

const void* Weights::filters(const graph::Conv& conv, const kernels::ConvShape& shape) {
  const Form form = shape.is_depthwise() ? Form::depthwise_filters
                    : shape.groups > 1   ? Form::grouped_filters
                                         : Form::filters;
  return kernels::with_number(shape.input.element, [&](auto zero) {
    const auto make = [&] { return arranged<decltype(zero)>(*conv.weights, shape); };
    return upload({conv.weights}, form, make, shape.input.element);
  });
}

const float* Weights::bias(const graph::Conv& conv, const kernels::ConvShape& shape) {
  return reinterpret_cast<const float*>(upload({conv.bias}, Form::bias, [&] {
    std::vector<float> padded = conv.bias->reals;
    padded.resize(shape.output.channels);
    return padded;
  }));
}

const float* Weights::separable(const graph::SeparableStep& step, const kernels::Separable& layer) {
  const Sources sources{step.depthwise.weights, step.depthwise.bias, step.pointwise.weights,
                        step.pointwise.bias};
  return reinterpret_cast<const float*>(upload(sources, Form::separable, [&] {
    constexpr int taps = kernels::Separable::taps;
    const int channels = step.depthwise.groups;
    const int pitch = layer.input_shape.channels;
    const std::vector<float>& bias = step.pointwise.bias->reals;
    std::vector<float> packed(layer.weight_count());
    for (int channel = 0; channel < channels; ++channel) {
      for (int tap = 0; tap < taps; ++tap) {
        packed[tap * pitch + channel] = step.depthwise.weights->reals[channel * taps + tap];
      }
      packed[taps * pitch + channel] = step.depthwise.bias->reals[channel];
      for (std::size_t filter = 0; filter < bias.size(); ++filter) {
        packed[(taps + 1 + filter) * pitch + channel] =
            step.pointwise.weights->reals[filter * channels + channel];
      }
    }
    std::copy(bias.begin(), bias.end(), packed.end() - layer.output_shape.channels);
    return packed;
  }));
}

const float* Weights::excitation(const graph::ExcitationStep& step,
                                 const kernels::Excitation& block) {
  const Sources sources{step.squeeze.weights, step.squeeze.bias, step.expand.weights,
                        step.expand.bias};
  return reinterpret_cast<const float*>(upload(sources, Form::excitation, [&] {
    std::vector<float> packed;
    const auto add = [&](const graph::Conv& layer, std::size_t rows, std::size_t columns) {
      const std::size_t start = packed.size();
      const std::size_t channels = layer.weights->shape[1];
      packed.resize(start + (rows + 1) * columns);
      for (std::size_t index = 0; index < layer.weights->reals.size(); ++index) {
        packed[start + index % channels * columns + index / channels] = layer.weights->reals[index];
      }
      std::ranges::copy(layer.bias->reals, &packed[start + rows * columns]);
    };
    add(step.squeeze, block.input.channels, block.squeezed);
    add(step.expand, block.squeezed, block.input.channels);
    return packed;
  }));
}

float* Weights::constant(const graph::TensorPtr& tensor) {
  return reinterpret_cast<float*>(upload({tensor}, Form::constant, [&] { return tensor->reals; }));
}

}  // namespace saccade::engine::cuda
