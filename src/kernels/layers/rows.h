#pragma once

#include "compute/operations.h"
#include "gpu/cuda_owners.h"

// Layers that normalise each row of a dense matrix, with FP32 arithmetic.
namespace saccade::kernels {

struct Rows {
  const void* input = nullptr;
  void* output = nullptr;
  int count = 0;
  int length = 0;
  Element input_element = Element::f16;
  Element output_element = Element::f16;
};

void launch_softmax(const Rows& rows, gpu::StreamView stream);

void launch_layer_norm(const Rows& rows, const float* scale, const float* bias, float epsilon,
                       gpu::StreamView stream);

}  // namespace saccade::kernels
