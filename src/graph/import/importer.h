#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/onnx/onnx_model.h"

namespace saccade::graph {

// Throws UsageError naming every operator in the model that cannot be imported.
void check_operators(const OnnxModel& model);

// Translates each node, inferring shapes and folding constants as it goes. The inputs named in
// `known` are constants, and the shapes are those of the others. Throws UsageError, naming each
// node that is refused unless it reads from another such node.
Graph import_graph(const OnnxModel& model, const std::vector<Shape>& input_shapes,
                   const std::map<std::string, TensorPtr>& known = {});

}  // namespace saccade::graph
