#include "engine/cuda/matmul.h"

#include <fmt/core.h>

#include <array>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "engine/cuda/blas_library.h"

// cuBLAS counts in columns, so it sees each of our matrices transposed and is asked for
// right' x left' = output'.
namespace saccade::engine::cuda {
namespace {

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw Error(fmt::format("cuBLAS failed: {}", SACCADE_BLAS(cublasLtGetStatusString)(status)));
  }
}

cudaDataType_t blas_type(Element element) {
#define SACCADE_ROW(name, Number, blas, ...) blas,
  return std::array{SACCADE_ELEMENTS(SACCADE_ROW)}[static_cast<int>(element)];
#undef SACCADE_ROW
}

bool is_swapped(const graph::View& view) {
  return !graph::is_dense(view);
}

std::int64_t run_length(const graph::View& view) {
  return view.shape[is_swapped(view) ? 1 : 2];
}

}  // namespace

BlasHandle make_blas_handle() {
  cublasLtHandle_t handle = nullptr;
  check(SACCADE_BLAS(cublasLtCreate)(&handle));
  return {handle, SACCADE_BLAS(cublasLtDestroy)};
}

MatMul::Matrices MatMul::describe(const graph::View& view, Element element) {
  const std::int64_t size = view.shape[1] * view.shape[2];
  const std::int64_t run = run_length(view);
  const auto count = static_cast<std::int32_t>(view.shape[0]);
  cublasLtMatrixLayout_t layout = nullptr;
  check(
      SACCADE_BLAS(cublasLtMatrixLayoutCreate)(&layout, blas_type(element), run, size / run, run));
  Matrices matrices(layout, SACCADE_BLAS(cublasLtMatrixLayoutDestroy));
  check(SACCADE_BLAS(cublasLtMatrixLayoutSetAttribute)(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                                                       &count, sizeof count));
  check(SACCADE_BLAS(cublasLtMatrixLayoutSetAttribute)(
      layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &size, sizeof size));
  return matrices;
}

MatMul::MatMul(BlasHandle handle, const graph::MatMulStep& step, Element element)
    : handle_(std::move(handle)),
      left_(describe(step.left, element)),
      right_(describe(step.right, element)),
      output_(describe(step.output, element)) {
  cublasLtMatmulDesc_t product = nullptr;
  check(SACCADE_BLAS(cublasLtMatmulDescCreate)(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  product_.reset(product, SACCADE_BLAS(cublasLtMatmulDescDestroy));
  for (const auto& [name, view] : {std::pair{CUBLASLT_MATMUL_DESC_TRANSA, &step.right},
                                   {CUBLASLT_MATMUL_DESC_TRANSB, &step.left}}) {
    const cublasOperation_t operation = is_swapped(*view) ? CUBLAS_OP_T : CUBLAS_OP_N;
    check(
        SACCADE_BLAS(cublasLtMatmulDescSetAttribute)(product, name, &operation, sizeof operation));
  }
  cublasLtMatmulPreference_t preference = nullptr;
  check(SACCADE_BLAS(cublasLtMatmulPreferenceCreate)(&preference));
  const std::shared_ptr<void> owner(preference, SACCADE_BLAS(cublasLtMatmulPreferenceDestroy));
  for (const auto& [name, view] :
       {std::pair{CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, &step.right},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, &step.left},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, &step.output},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, &step.output}}) {
    const auto bytes =
        static_cast<std::uint32_t>(std::gcd(run_length(*view) * element_size(element), 16));
    check(
        SACCADE_BLAS(cublasLtMatmulPreferenceSetAttribute)(preference, name, &bytes, sizeof bytes));
  }
  const std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_NONE;
  check(SACCADE_BLAS(cublasLtMatmulPreferenceSetAttribute)(
      preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions));
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  check(SACCADE_BLAS(cublasLtMatmulAlgoGetHeuristic)(handle_.get(), product, right_.get(),
                                                     left_.get(), output_.get(), output_.get(),
                                                     preference, 1, &best, &found));
  check(found > 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED);
  algorithm_ = best.algo;
}

void MatMul::launch(const void* left, const void* right, void* output,
                    gpu::StreamView stream) const {
  const float one = 1;
  const float zero = 0;
  check(SACCADE_BLAS(cublasLtMatmul)(handle_.get(), product_.get(), &one, right, right_.get(), left,
                                     left_.get(), &zero, output, output_.get(), output,
                                     output_.get(), &algorithm_, nullptr, 0, stream));
}

}  // namespace saccade::engine::cuda
