#pragma once

#include <array>
#include <string_view>

// The types in which tensors are stored, a row for each: its enumerator, its type in CUDA code,
// cuBLAS's and cuDNN's names for it, and its ElementTraits. It is a macro so that only the code
// that reads a column needs that library's header.
//
// Code that takes any element goes through this table, as kernels/numbers.h does. A comparison with
// one element is only for a special case that has a general way beside it.
#define SACCADE_ELEMENTS(ROW)                                     \
  ROW(f16, __half, CUDA_R_16F, CUDNN_DATA_HALF, "FP16", 2, 1e-2F) \
  ROW(f32, float, CUDA_R_32F, CUDNN_DATA_FLOAT, "FP32", 4, 1e-4F)

namespace saccade {

#define SACCADE_ROW(element, ...) element,
enum class Element { SACCADE_ELEMENTS(SACCADE_ROW) };
#undef SACCADE_ROW

struct ElementTraits {
  std::string_view name;  // In lower case, it is part of stored settings and of plans' keys.
  int size = 0;           // In bytes.
  float tolerance = 0;    // The relative error at which a convolution's check fails.
};

constexpr ElementTraits traits_of(Element element) {
#define SACCADE_ROW(element, Number, blas, cudnn, ...) ElementTraits{__VA_ARGS__},
  return std::array{SACCADE_ELEMENTS(SACCADE_ROW)}[static_cast<int>(element)];
#undef SACCADE_ROW
}

constexpr int element_size(Element element) {
  return traits_of(element).size;
}

}  // namespace saccade
