#pragma once

#include <optional>

#include "graph/onnx/onnx_model.h"

namespace saccade::graph {

// The node that does NMS, or holds it in a branch. Null when the network leaves NMS to its caller.
const OnnxNode* find_nms(const OnnxModel& model);

// Set in the metadata of a network that was cut before an NMS of centres and sizes.
constexpr const char* centred_boxes_key = "saccade.centred_boxes";

// The network up to where it starts to choose among its boxes. It then ends in the one table that
// its NMS worked on, or else in the lists of boxes and of scores. Nothing if it has no NMS, or one
// that cannot be cut off.
std::optional<OnnxModel> cut_before_nms(const OnnxModel& model);

}  // namespace saccade::graph
