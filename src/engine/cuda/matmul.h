#pragma once

#include <cublasLt.h>

#include <memory>

#include "gpu/cuda_owners.h"
#include "graph/plan/plan.h"

namespace saccade::engine::cuda {

using BlasHandle = std::shared_ptr<cublasLtContext>;

BlasHandle make_blas_handle();

// A batch of matrix products through cuBLASLt, accumulated in FP32 and never in TF32. Safe on any
// thread.
class MatMul {
 public:
  MatMul(BlasHandle handle, const graph::MatMulStep& step, Element element);

  void launch(const void* left, const void* right, void* output, gpu::StreamView stream) const;

 private:
  using Matrices = std::shared_ptr<cublasLtMatrixLayoutOpaque_t>;

  static Matrices describe(const graph::View& view, Element element);

  BlasHandle handle_;
  std::shared_ptr<cublasLtMatmulDescOpaque_t> product_;
  Matrices left_;
  Matrices right_;
  Matrices output_;
  cublasLtMatmulAlgo_t algorithm_{};
};

}  // namespace saccade::engine::cuda
