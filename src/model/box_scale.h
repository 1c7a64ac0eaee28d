#pragma once

#include "graph/graph.h"

namespace saccade::model {

// How far the anchors in a table of boxes reach: a bound on what the constants after the last
// layers add to it, as they are scaled on the way. 0 if there are none. The graph is not optimised.
float reach_of_anchors(const graph::Graph& graph, graph::ValueId table);

}  // namespace saccade::model
