#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "engine/cuda/conv/convolution.h"
#include "kernels/conv/tiled_conv.h"
#include "kernels/conv/wide_conv.h"

namespace saccade::engine::cuda {
namespace {

Convolution make(const kernels::ConvShape& shape, const kernels::WideTiling& tiling) {
  const auto launch = [shape, tiling](const kernels::ConvData& data, const Queue& queue) {
    kernels::launch_wide_conv(shape, tiling, data, queue.stream.view());
  };
  const auto save = [tiling] {
    return fmt::format("{} {} {} {}", wide_provider.name, tiling.form.filters,
                       tiling.form.warpgroups, tiling.blocks);
  };
  return {.name = save(), .save = save, .launch = launch, .can_run_backwards = true};
}

std::vector<Convolution> build(const gpu::Device& device, const CudnnHandle& /*handle*/,
                               const kernels::ConvShape& shape) {
  std::vector<Convolution> candidates;
  if (device.has_hopper_features() && kernels::has_tiled_conv()) {
    for (const auto& tiling : kernels::propose_wide_tilings(shape, device.multiprocessors)) {
      candidates.push_back(make(shape, tiling));
    }
  }
  return candidates;
}

Convolution restore(const CudnnHandle& /*handle*/, const kernels::ConvShape& shape,
                    std::string_view saved) {
  kernels::WideTiling tiling;
  std::istringstream(std::string(saved)) >> tiling.form.filters >> tiling.form.warpgroups >>
      tiling.blocks;
  if (std::ranges::count(kernels::wide_forms, tiling.form) == 0 || tiling.blocks < 1 ||
      !kernels::has_tiled_conv()) {
    throw CudnnError("the wide kernel cannot run this plan");
  }
  return make(shape, tiling);
}

}  // namespace

const Provider wide_provider{"wide", build, restore};

}  // namespace saccade::engine::cuda
