#pragma once

namespace saccade {

// Of a network's layers on a GPU. The CPU always computes in FP32.
enum class Precision { fp16, fp32 };

}  // namespace saccade
