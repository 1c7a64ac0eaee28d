#pragma once

#include "graph/graph.h"

namespace saccade::graph {

// Moves GELU, hard-swish and clipped ReLUs into the layers before them. Only the GPU's kernels have
// those epilogues.
void fuse_gpu_activations(Graph& graph);

}  // namespace saccade::graph
