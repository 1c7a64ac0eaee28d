#include <fmt/core.h>

#include "engine/cuda/conv/convolution.h"
#include "kernels/conv/depthwise.h"

namespace saccade::engine::cuda {
namespace {

std::vector<Convolution> list(const kernels::ConvShape& shape) {
  std::vector<Convolution> candidates;
  for (const kernels::StripForm& form : kernels::propose_strips(shape)) {
    const auto launch = [shape, form](const kernels::ConvData& data, const Queue& queue) {
      kernels::launch_depthwise_strips(shape, form, data, queue.stream.view());
    };
    const auto save = [form] {
      return fmt::format("{} {} {} {}", strips_provider.name, form.rows, form.columns,
                         form.channels);
    };
    candidates.push_back(
        {.name = save(), .save = save, .launch = launch, .can_run_backwards = true});
  }
  return candidates;
}

std::vector<Convolution> build(const gpu::Device& /*device*/, const CudnnHandle& /*handle*/,
                               const kernels::ConvShape& shape) {
  return list(shape);
}

Convolution restore(const CudnnHandle& /*handle*/, const kernels::ConvShape& shape,
                    std::string_view saved) {
  for (Convolution& candidate : list(shape)) {
    if (candidate.name.substr(strips_provider.name.size()) == saved) {
      return std::move(candidate);
    }
  }
  throw CudnnError("the depthwise kernel has no such form");
}

}  // namespace

const Provider strips_provider{"strips", build, restore};

}  // namespace saccade::engine::cuda
