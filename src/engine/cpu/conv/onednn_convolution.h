#pragma once

#include "engine/cpu/conv/convolution.h"

namespace saccade::engine::cpu {

// For dense images only: a strided one would drop oneDNN to its reference code.
Convolution compile_onednn_convolution(const graph::ConvStep& step);

}  // namespace saccade::engine::cpu
