#pragma once

#include <map>

#include "graph/graph.h"

namespace saccade::graph {

// Thin 3x3 depthwise convolutions, by their output, that only a 1x1 convolution reads.
//
// Early in a network such a layer's output has a large offset, which the next layer's bias cancels.
// Rounding it to FP16 there can cost more precision than all the other layers together.
std::map<ValueId, const Node*> find_separable_layers(const Graph& graph);

}  // namespace saccade::graph
