#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "kernels/layers/windows.h"

struct cudnnContext;

// Convolutions through cuDNN's graph API.
namespace saccade::engine::cuda {

// cuDNN declined or failed. Another plan may still work.
class CudnnError : public Error {
 public:
  using Error::Error;
};

// For one thread at a time. Copies share one handle, which is made when it is first used, because
// that is slow.
class CudnnHandle {
 public:
  // Throws Error. The first call must not be inside a capture.
  cudnnContext* get() const;

 private:
  using Owner = std::shared_ptr<cudnnContext>;

  std::shared_ptr<Owner> handle_ = std::make_shared<Owner>();
};

// One that has been made already.
CudnnHandle make_cudnn_handle();
std::size_t cudnn_version();

// Loads the libraries that cuDNN itself would load for its first plan, where they can be found.
void preload_cudnn_parts();

class CudnnDescriptor;

// One compiled kernel for one shape. Safe on any thread.
class CudnnPlan {
 public:
  enum class Scope { convolution, with_epilogue };

  // The first plans that cuDNN's heuristics rank and that build, if any. They are deterministic and
  // accumulate in FP32, and those for FP32 images do not round their operands.
  static std::vector<std::shared_ptr<const CudnnPlan>> build(const CudnnHandle& handle,
                                                             const kernels::ConvShape& shape,
                                                             Scope scope, int wanted);
  static std::shared_ptr<const CudnnPlan> restore(const CudnnHandle& handle,
                                                  std::string_view saved);

  CudnnPlan(CudnnHandle handle, std::shared_ptr<CudnnDescriptor> plan, std::string name);

  const std::string& name() const { return name_; }
  std::size_t workspace_bytes() const { return workspace_bytes_; }
  std::string save() const;

  // Leave null the bias and residual that the plan does not read.
  void launch(const CudnnHandle& handle, const kernels::ConvData& data, void* workspace,
              gpu::StreamView stream) const;

 private:
  CudnnHandle handle_;
  std::shared_ptr<CudnnDescriptor> plan_;
  std::string name_;
  std::size_t workspace_bytes_;
  mutable std::mutex launching_;
};

}  // namespace saccade::engine::cuda
