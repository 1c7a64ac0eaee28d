#pragma once

#include <optional>
#include <span>
#include <string>

#include "graph/onnx/onnx_file.h"

namespace saccade::model {

// Such as "a classifier", when the metadata, the outputs or the operators show that the network is
// something other than a detector of upright boxes. Sizes of the outputs may be open.
std::optional<std::string> find_other_kind(const graph::OnnxModel& model,
                                           std::span<const graph::Port> outputs);

// Throws UsageError for a network with NMS inside.
void refuse_inner_nms(const graph::OnnxModel& model);

// The same, and for those other kinds.
void refuse_other_kinds(const graph::OnnxModel& model, std::span<const graph::Port> outputs);

constexpr std::string_view classifier_kind = "a classifier";

}  // namespace saccade::model
