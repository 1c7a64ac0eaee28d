#pragma once

#include "kernels/layers/windows.h"

namespace saccade::kernels {

// The fast way for 3x3 depthwise layers in FP16. Launches nothing, and says so, for any other.
bool launch_depthwise_strips(const ConvShape& shape, const ConvData& data, gpu::StreamView stream);

}  // namespace saccade::kernels
