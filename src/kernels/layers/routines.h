#pragma once

#include <array>

#include "compute/operations.h"
#include "compute/routines.h"
#include "gpu/cuda_owners.h"

namespace saccade::kernels {

// Strides count elements.
struct RoutineOperand {
  void* data = nullptr;
  Element element = Element::f32;
  std::array<int, max_routine_rank> strides{};
  std::array<int, max_own_axes> own_sizes{};
  std::array<int, max_own_axes> own_strides{};
};

struct RoutineOperands {
  int rank = 0;
  std::array<int, max_routine_rank> shape{};  // Of the shared axes, with under 2^31 positions.
  std::array<RoutineOperand, max_routine_inputs> inputs;
  RoutineOperand output;
};

void launch_routine(const Routine& routine, const RoutineOperands& operands,
                    gpu::StreamView stream);

}  // namespace saccade::kernels
