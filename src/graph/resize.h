#pragma once

#include "graph/graph.h"

namespace saccade::graph {

// Makes a freshly imported network of one picture take another height and width, as if it had been
// exported at those. It follows the picture's rows and columns through every node, and makes grids
// of anchors anew. Throws UsageError, naming the first node whose meaning depends on the old size.
void resize_picture(Graph& graph, std::int64_t height, std::int64_t width);

}  // namespace saccade::graph
