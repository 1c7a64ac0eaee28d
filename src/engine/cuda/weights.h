#pragma once

#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "gpu/cuda_owners.h"
#include "graph/plan/plan.h"
#include "kernels/layers/excitation.h"

namespace saccade::engine::cuda {

// A model's constants on the card. Each is uploaded once, whatever the number of batch sizes.
// Safe on any thread.
class Weights {
 public:
  // The memory that a graph's constants will take, near enough.
  static std::size_t estimate_bytes(const graph::Graph& graph, Element layers);

  // In the images' element, padded with zeros and ordered as the shape says.
  const void* filters(const graph::Conv& conv, const kernels::ConvShape& shape);

  // These stay in FP32. A bias often cancels a large offset, which FP16 would leave a part of.
  const float* bias(const graph::Conv& conv, const kernels::ConvShape& shape);
  const float* separable(const graph::SeparableStep& step, const kernels::Separable& layer);
  const float* excitation(const graph::ExcitationStep& step, const kernels::Excitation& block);
  float* constant(const graph::TensorPtr& tensor);

 private:
  enum class Form {
    constant,
    filters,
    grouped_filters,
    depthwise_filters,
    bias,
    separable,
    excitation
  };

  using Sources = std::vector<graph::TensorPtr>;

  template <typename Make>
  std::byte* upload(const Sources& sources, Form form, Make make, Element element = Element::f32);

  gpu::Stream stream_;
  std::mutex mutex_;
  // The key keeps its tensors, whose addresses others could otherwise take.
  std::map<std::tuple<Sources, Form, Element>, gpu::DeviceBuffer> buffers_;
};

}  // namespace saccade::engine::cuda
