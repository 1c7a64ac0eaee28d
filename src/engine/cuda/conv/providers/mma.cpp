#include <fmt/core.h>

#include <sstream>

#include "engine/cuda/conv/convolution.h"
#include "kernels/conv/mma_conv.h"

namespace saccade::engine::cuda {
namespace {

// These need no compiling, and each is timed in about a millisecond.
constexpr int wanted_candidates = 8;

Convolution make(const kernels::ConvShape& shape, const kernels::Tiling& tiling,
                 const kernels::MmaCard& card) {
  const auto layout = kernels::lay_out_mma_tiles(shape, tiling, card);
  if (!layout) {
    throw CudnnError("the mma kernel cannot run this plan");
  }
  const auto launch = [shape, tiling, layout, card](const kernels::ConvData& data,
                                                    const Queue& queue) {
    kernels::launch_mma_conv(shape, tiling, *layout, card, data, queue.stream.view());
  };
  const auto save = [tiling, card] {
    return fmt::format("{} {} {} {} {} {} {} {} {} {} {} {:d}", mma_provider.name,
                       tiling.form.filters, tiling.form.slabs, tiling.warpgroups,
                       tiling.filter_groups, tiling.chunk, tiling.width, tiling.height,
                       tiling.residents, card.multiprocessors, card.block_shared_bytes,
                       card.is_turing);
  };
  return {.name = save(), .save = save, .launch = launch, .can_run_backwards = true};
}

std::vector<Convolution> build(const gpu::Device& device, const CudnnHandle& /*handle*/,
                               const kernels::ConvShape& shape) {
  const kernels::MmaCard card{device.multiprocessors, device.block_shared_bytes,
                              device.compute_capability < 80};
  std::vector<Convolution> candidates;
  for (const auto& tiling : kernels::propose_mma_tilings(shape, card, wanted_candidates)) {
    candidates.push_back(make(shape, tiling, card));
  }
  return candidates;
}

Convolution restore(const CudnnHandle& /*handle*/, const kernels::ConvShape& shape,
                    std::string_view saved) {
  kernels::Tiling tiling;
  kernels::MmaCard card;
  std::istringstream(std::string(saved)) >> tiling.form.filters >> tiling.form.slabs >>
      tiling.warpgroups >> tiling.filter_groups >> tiling.chunk >> tiling.width >> tiling.height >>
      tiling.residents >> card.multiprocessors >> card.block_shared_bytes >> card.is_turing;
  return make(shape, tiling, card);
}

}  // namespace

const Provider mma_provider{"mma", build, restore};

}  // namespace saccade::engine::cuda
