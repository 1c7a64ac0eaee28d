#pragma once

#include <optional>
#include <string_view>

#include "graph/onnx/onnx_file.h"

namespace saccade::tasks {

// How every refusal of such a network starts.
constexpr std::string_view gives_features = "it is not a classifier: it gives features";

// What shows that an output holds features and no classes' logits, such as "an activation", which
// it ends in. The graph is optimised. `labelled` says that there is a label for each value.
std::optional<std::string_view> find_sign_of_features(const graph::Graph& graph,
                                                      const graph::OnnxModel& model, int output,
                                                      bool labelled);

}  // namespace saccade::tasks
