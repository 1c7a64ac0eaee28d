#pragma once

#include <vector>

#include "graph/graph.h"
#include "graph/onnx_model.h"

namespace saccade::graph {

// Throws UsageError naming every operator in the model that cannot be imported.
void check_operators(const OnnxModel& model);

// Translates each node, inferring shapes and folding constants as it goes. Throws UsageError.
Graph import_graph(const OnnxModel& model, const std::vector<Shape>& input_shapes);

}  // namespace saccade::graph
