#include <fmt/core.h>

#include <sstream>

#include "engine/cuda/conv/convolution.h"
#include "kernels/conv/tiled_conv.h"

namespace saccade::engine::cuda {
namespace {

// These need no compiling, and each is timed in about a millisecond.
constexpr int wanted_candidates = 8;

Convolution make(const kernels::ConvShape& shape, const kernels::Tiling& tiling,
                 int multiprocessors) {
  const auto layout = kernels::lay_out_tiles(shape, tiling, multiprocessors);
  if (!layout || !kernels::has_tiled_conv()) {
    throw CudnnError("the tiled kernel cannot run this plan");
  }
  const auto launch = [shape, tiling, layout](const kernels::ConvData& data, const Queue& queue) {
    kernels::launch_tiled_conv(shape, tiling, *layout, data, queue.stream.view());
  };
  const auto save = [tiling, multiprocessors] {
    return fmt::format("{} {} {} {} {} {} {} {} {}", tiled_provider.name, tiling.form.filters,
                       tiling.form.slabs, tiling.warpgroups, tiling.chunk, tiling.width,
                       tiling.height, tiling.residents, multiprocessors);
  };
  return {.name = save(), .save = save, .launch = launch, .can_run_backwards = true};
}

std::vector<Convolution> build(const gpu::Device& device, const CudnnHandle& /*handle*/,
                               const kernels::ConvShape& shape) {
  std::vector<Convolution> candidates;
  if (device.has_hopper_features() && kernels::has_tiled_conv()) {
    for (const auto& tiling :
         kernels::propose_tilings(shape, device.multiprocessors, wanted_candidates)) {
      candidates.push_back(make(shape, tiling, device.multiprocessors));
    }
  }
  return candidates;
}

Convolution restore(const CudnnHandle& /*handle*/, const kernels::ConvShape& shape,
                    std::string_view saved) {
  kernels::Tiling tiling;
  int multiprocessors = 0;
  std::istringstream(std::string(saved)) >> tiling.form.filters >> tiling.form.slabs >>
      tiling.warpgroups >> tiling.chunk >> tiling.width >> tiling.height >> tiling.residents >>
      multiprocessors;
  return make(shape, tiling, multiprocessors);
}

}  // namespace

const Provider tiled_provider{"tiled", build, restore};

}  // namespace saccade::engine::cuda
