#include "engine/cpu/conv/convolution.h"

#include "engine/cpu/conv/direct.h"
#include "engine/cpu/conv/onednn_convolution.h"
#include "engine/cpu/conv/winograd.h"

namespace saccade::engine::cpu {

Convolution compile_convolution(const graph::ConvStep& step, const Kernels* kernels) {
  if (kernels == nullptr) {
    return compile_onednn_convolution(step);
  }
  if (suits_winograd(step)) {
    return {compile_winograd(step, *kernels), std::string("winograd:") + kernels->name};
  }
  return {compile_direct(step, *kernels), std::string("direct:") + kernels->name};
}

}  // namespace saccade::engine::cpu
