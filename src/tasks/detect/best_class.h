#pragma once

#include "graph/graph.h"
#include "tasks/head.h"

namespace saccade::tasks {

// Where the head reads only the best class of each row, makes the graph give no more than that. It
// saves a GPU most of the memory traffic after the last layers.
void keep_best_classes(graph::Graph& graph, Head& head);

}  // namespace saccade::tasks
