#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/cuda/context.h"

namespace saccade::engine::cuda {

// Names the shape in logs and in the plan cache.
std::string to_string(const kernels::ConvShape& shape);

// One way to run a convolution of one shape, with its epilogue.
class Convolution {
 public:
  // In the order that they are tried. Each serves shapes or cards that those before it refuse.
  enum class Method {
    fused,     // One cuDNN kernel, on the tensors where they lie.
    staged,    // The same on dense copies of them.
    separate,  // cuDNN convolves dense copies, and our own kernel applies the epilogue.
    own,       // Our own kernel: fast for depthwise layers, and correct for any.
  };

  // Up to `wanted` of them, or none when the method cannot serve the shape.
  static std::vector<Convolution> build(const CudnnHandle& handle, const kernels::ConvShape& shape,
                                        Method method, int wanted);
  static Convolution restore(const CudnnHandle& handle, const kernels::ConvShape& shape,
                             std::string_view saved);

  std::string save() const;
  std::string name() const;
  std::size_t workspace_bytes() const;
  void launch(const kernels::ConvData& data, const Queue& queue) const;

 private:
  Convolution(const kernels::ConvShape& shape, Method method,
              std::shared_ptr<const CudnnPlan> plan);

  void launch_on_copies(const kernels::ConvData& data, const Queue& queue) const;

  kernels::ConvShape shape_;
  Method method_;
  std::shared_ptr<const CudnnPlan> plan_;
};

}  // namespace saccade::engine::cuda
