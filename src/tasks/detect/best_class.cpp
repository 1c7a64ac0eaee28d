#include "tasks/detect/best_class.h"

#include "graph/passes/columns.h"
#include "graph/passes/passes.h"

namespace saccade::tasks {

void keep_best_classes(graph::Graph& graph, Head& head) {
  constexpr int fewest_classes = 8;
  auto* const boxes = std::get_if<BoxHead>(&head);
  if (boxes == nullptr || !needs_suppression(boxes->format.encoding) ||
      boxes->format.has_best_class || boxes->format.classes < fewest_classes) {
    return;
  }
  OutputFormat& format = boxes->format;
  const graph::ValueId table = graph.outputs[boxes->score_output];
  const int axis = static_cast<int>(graph.shape(table).size()) - (format.transposed ? 2 : 1);
  graph.outputs[boxes->score_output] =
      graph::keep_best_column(graph, table, axis, first_class_column(format.encoding));
  format.has_best_class = true;
  graph::prune(graph);
}

}  // namespace saccade::tasks
