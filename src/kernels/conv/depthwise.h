#pragma once

#include <vector>

#include "kernels/layers/windows.h"

// Depthwise convolutions in FP16 with the common windows.
namespace saccade::kernels {

// A window, and the outputs that one thread computes with it.
struct StripForm {
  int size = 0;
  int stride = 0;
  int rows = 0;
  int columns = 0;
  int channels = 0;

  friend bool operator==(const StripForm&, const StripForm&) = default;
};

// Those that can run the shape, if any.
std::vector<StripForm> propose_strips(const ConvShape& shape);

void launch_depthwise_strips(const ConvShape& shape, const StripForm& form, const ConvData& data,
                             gpu::StreamView stream);

}  // namespace saccade::kernels
