#pragma once

#include "model/model.h"

namespace saccade {

// In YOLOX's conventions, with boxes that depend on every pixel. The layer has 7 filters of 8 by 8
// pixels, at a stride of 8.
inline model::Model one_layer_detector(graph::Conv conv) {
  model::Model detector;
  graph::Graph& graph = detector.graph;
  graph.input_shapes = {{1, 3, 32, 32}};
  graph.inputs = {graph.add_value("image", graph.input_shapes[0])};
  conv.epilogue.activation = Function::sigmoid;
  const auto cells = graph.add_node("cells", conv, graph.inputs, {1, 7, 4, 4});
  graph.outputs = {graph.add_node("rows", graph::Transpose{{0, 2, 3, 1}}, {cells}, {1, 4, 4, 7})};
  detector.input = {.width = 32, .height = 32, .scale = {0.004F, 0.004F, 0.004F}};
  detector.head = tasks::BoxHead{{tasks::BoxEncoding::grid, 16, 2, 32, 32, 0, 0.45F, 100}, {0, 1}};
  return detector;
}

}  // namespace saccade
