#pragma once

#include "graph/graph.h"

namespace saccade::graph {

// Turns a network, not yet optimised, whose one input has a batch along its first axis, into one
// for a single sample. That gives what the network gives first for a batch of copies of the sample.
// The copies are left out of every node that treats them alike, and made for any other.
void keep_one_sample(Graph& graph);

}  // namespace saccade::graph
