#pragma once

#include "graph/plan/plan.h"

namespace saccade::graph {

// Layers that share an input, a window and an activation become one, whose result is sliced. That
// is done only where it costs this layout no copy.
Graph merge_siblings(Graph graph, const Layout& layout);

}  // namespace saccade::graph
