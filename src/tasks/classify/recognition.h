#pragma once

#include "graph/graph.h"
#include "graph/onnx/onnx_file.h"
#include "tasks/classify/decoding.h"

namespace saccade::tasks {

// Finds the output of an optimised graph that scores the classes. With two `labels`, a lone score
// is that of the second class, and the graph is made to give the first the rest. Throws UsageError
// unless there is just one such output.
ClassHead recognise_classifier(graph::Graph& graph, const graph::OnnxModel& model,
                               std::size_t labels);

// Whether a softmax, a sigmoid or the like comes between the last layer and that tensor.
bool holds_probabilities(const graph::OnnxModel& model, const std::string& tensor);

}  // namespace saccade::tasks
