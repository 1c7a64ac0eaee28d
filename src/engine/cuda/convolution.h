#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/cuda/context.h"
#include "gpu/device.h"
#include "kernels/tiling.h"

namespace saccade::engine::cuda {

// Names the shape in logs and in the plan cache.
std::string to_string(const kernels::ConvShape& shape);

// One way to run a convolution of one shape, with its epilogue.
class Convolution {
 public:
  // The first two compete. Each of the others serves shapes or cards that those before it refuse.
  enum class Method {
    tiled,     // Our own tensor-core kernel, for Hopper.
    fused,     // One cuDNN kernel, on the tensors where they lie.
    staged,    // The same on dense copies of them.
    separate,  // cuDNN convolves dense copies, and our own kernel applies the epilogue.
    own,       // Our own kernel: fast for depthwise layers, and correct for any.
  };

  // Up to `wanted` of them, or none when the method cannot serve the shape.
  static std::vector<Convolution> build_tiled(const gpu::Device& device,
                                              const kernels::ConvShape& shape, int wanted);
  // The same for the other methods.
  static std::vector<Convolution> build(const CudnnHandle& handle, const kernels::ConvShape& shape,
                                        Method method, int wanted);
  static Convolution restore(const CudnnHandle& handle, const kernels::ConvShape& shape,
                             std::string_view saved);

  std::string save() const;
  std::string name() const;
  std::size_t workspace_bytes() const;
  bool can_run_backwards() const { return tiles_.has_value(); }
  void launch(const kernels::ConvData& data, const Queue& queue) const;

 private:
  struct Tiles {
    int multiprocessors = 0;
    kernels::Tiling tiling;
    kernels::TileLayout layout;
  };

  Convolution(const kernels::ConvShape& shape, const kernels::Tiling& tiling, int multiprocessors);
  Convolution(const kernels::ConvShape& shape, Method method,
              std::shared_ptr<const CudnnPlan> plan);

  void launch_plan(const kernels::ConvData& data, std::byte* workspace, const Queue& queue) const;
  void launch_on_copies(const kernels::ConvData& data, const Queue& queue) const;

  kernels::ConvShape shape_;
  Method method_;
  std::shared_ptr<const CudnnPlan> plan_;
  std::optional<Tiles> tiles_;
};

}  // namespace saccade::engine::cuda
