#pragma once

#include "compute/element.h"

namespace saccade {

// The elements that a user can choose for a network's layers on a GPU. The CPU always computes in
// FP32.
enum class Precision {
  fp16 = static_cast<int>(Element::f16),
  fp32 = static_cast<int>(Element::f32),
};

constexpr Element layer_element(Precision precision) {
  return static_cast<Element>(precision);
}

}  // namespace saccade
