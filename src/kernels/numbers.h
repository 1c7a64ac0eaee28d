#pragma once

#include <cuda_fp16.h>

#include "compute/element.h"

// From an Element to code for its type.
namespace saccade::kernels {

// Returns use(zero) for a number of the element's type, to choose among a template's instances.
template <typename Use>
auto with_number(Element element, Use use) {
  switch (element) {
#define SACCADE_ROW(name, Number, ...)                            \
  case Element::name:                                             \
    static_assert(sizeof(Number) == element_size(Element::name)); \
    return use(static_cast<Number>(0.0F));
    SACCADE_ELEMENTS(SACCADE_ROW)
#undef SACCADE_ROW
  }
  __builtin_unreachable();
}

#ifdef __CUDACC__
// In a kernel: returns use(data) for the operand's data as the type that it has.
template <typename Operand, typename Use>
__device__ auto with_data(const Operand& operand, Use use) {
  switch (operand.element) {
#define SACCADE_ROW(name, Number, ...) \
  case Element::name:                  \
    return use(static_cast<Number*>(operand.data));
    SACCADE_ELEMENTS(SACCADE_ROW)
#undef SACCADE_ROW
  }
  __builtin_unreachable();
}
#endif

}  // namespace saccade::kernels
