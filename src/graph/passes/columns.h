#pragma once

#include <optional>

#include "graph/graph.h"

namespace saccade::graph {

// Where an axis of one shape lies once that is reshaped, if it is neither split nor merged.
std::optional<int> kept_axis(const Shape& from, int axis, const Shape& to);

// Adds a value like the table, whose columns along the axis from `first` on are replaced by two:
// the largest of them, and its place among them. It is computed from the layers that made those
// columns, so that a table which nothing else reads is never written.
ValueId keep_best_column(Graph& graph, ValueId table, int axis, std::int64_t first);

}  // namespace saccade::graph
