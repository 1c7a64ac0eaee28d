#pragma once

#include "graph/plan/plan.h"

namespace saccade::graph {

// The rewrites that pay only with strided images. Make all of a model's plans from one result, so
// that they share its weights.
Graph adapt(Graph graph, const Layout& layout);

}  // namespace saccade::graph
