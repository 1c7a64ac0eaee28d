#pragma once

#include <map>
#include <tuple>

#include "gpu/cuda_owners.h"
#include "graph/graph.h"
#include "kernels/windows.h"

namespace saccade::engine::cuda {

// A model's constants on the card. Each is uploaded once, whatever the number of batch sizes.
class Weights {
 public:
  // The memory that a graph's constants will take, near enough.
  static std::size_t estimate_bytes(const graph::Graph& graph);

  // In FP16, padded with zeros and ordered as the shape says. Throws UsageError past FP16's range.
  const void* filters(const graph::Conv& conv, const kernels::ConvShape& shape);
  const void* bias(const graph::Conv& conv, const kernels::ConvShape& shape);

  // As it is, in FP32.
  float* constant(const graph::TensorPtr& tensor);

 private:
  enum class Form { constant, filters, grouped_filters, depthwise_filters, bias };

  template <typename Make>
  std::byte* upload(const graph::TensorPtr& tensor, Form form, Make make);

  gpu::Stream stream_;
  // The key keeps its tensor, whose address another could otherwise take.
  std::map<std::tuple<graph::TensorPtr, Form>, gpu::DeviceBuffer> buffers_;
};

}  // namespace saccade::engine::cuda
