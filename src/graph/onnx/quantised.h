#pragma once

#include "graph/onnx/onnx_model.h"

// Turns a quantised file into one of real numbers, before anything else looks at it.
namespace saccade::graph {

// Marks the Clip nodes that stand where an activation was quantised.
constexpr std::string_view clamp_mark = "stands for quantising";

bool is_quantised(const OnnxNode& node);

// Weights become real numbers. Activations are not rounded, but are clamped to the range that their
// integers had. A file that cannot be rewritten stays as it is, and gets a fault.
void dequantise(OnnxModel& model);

// Keeps only the clamps that can stand for an activation which the quantiser removed. The others
// hold the range of the pictures that it was calibrated on. They would cap scores and coordinates,
// and keep a SiLU out of its convolution.
void drop_needless_clamps(OnnxModel& model);

}  // namespace saccade::graph
