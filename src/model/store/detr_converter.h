#pragma once

#include <string>

#include "model/store/safetensors.h"

namespace saccade::model {

// Raise this whenever the converter's output changes, so that cached files are made again.
constexpr int detr_converter_version = 1;

// The bytes of an ONNX file for DETR with a ResNet-50, from weights named as in `transformers`.
// It takes `pixel_values` [1, 3, 608, 800], and gives `logits` and `pred_boxes`.
std::string convert_detr(const Safetensors& weights);

}  // namespace saccade::model
