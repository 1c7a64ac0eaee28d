#pragma once

#include "graph/graph.h"
#include "tasks/embed/decoding.h"

namespace saccade::tasks {

// Finds the output that is one row of features. Throws UsageError unless that is plain.
EmbeddingHead recognise_embedder(const graph::Graph& graph);

}  // namespace saccade::tasks
