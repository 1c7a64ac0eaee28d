#include "engine/cuda/conv/convolution.h"

namespace saccade::engine::cuda {
namespace {

Convolution make(const kernels::ConvShape& shape) {
  const auto kernel =
      shape.is_depthwise() ? kernels::launch_depthwise_conv : kernels::launch_direct_conv;
  const auto launch = [shape, kernel](const kernels::ConvData& data, const Queue& queue) {
    kernel(shape, data, queue.stream.view());
  };
  const auto save = [] { return std::string(own_provider.name); };
  return {.name = save(), .save = save, .launch = launch};
}

std::vector<Convolution> build(const gpu::Device& /*device*/, const CudnnHandle& /*handle*/,
                               const kernels::ConvShape& shape) {
  return {make(shape)};
}

Convolution restore(const CudnnHandle& /*handle*/, const kernels::ConvShape& shape,
                    std::string_view /*saved*/) {
  return make(shape);
}

}  // namespace

const Provider own_provider{"own", build, restore};

}  // namespace saccade::engine::cuda
