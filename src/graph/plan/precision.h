#pragma once

#include <vector>

#include "graph/graph.h"

// Which numbers FP16 can hold. The rules read a graph's operations and constants, and no data.
namespace saccade::graph {

// The graph's own precision, or FP32 when one of its layers has a weight past FP16's range.
Precision layer_precision(const Graph& graph);

// For each value, the element that it should be stored in while layers compute in FP16. It is FP32
// where FP16 would lose the digits of a result, a coordinate or an index, where it could overflow,
// and where it could turn a divisor into zero. A convolution's own sums are always FP16: FP32 for
// its output means that the epilogue is to follow in a step of its own.
std::vector<Element> choose_elements(const Graph& graph);

}  // namespace saccade::graph
