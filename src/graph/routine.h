#pragma once

#include <span>
#include <vector>

#include "graph/plan/plan.h"

// Routines laid out over views, and run on the host.
namespace saccade::graph {

// The views are the node's own, each behind `outer_axes` more, such as the batch.
RoutineStep make_routine_step(const Apply& apply, const std::vector<View>& inputs,
                              const View& output, int outer_axes);

// Of the axes that the step's views share.
std::int64_t count_positions(const RoutineStep& step);

// Runs the positions from `first` up to `last`. `storages` has the start of each storage.
void run_routine(const RoutineStep& step, std::span<float* const> storages, std::int64_t first,
                 std::int64_t last);

// The result on constants, in doubles, which keep large integers.
std::vector<double> fold_routine(const Apply& apply, std::span<const TensorPtr> inputs,
                                 const Shape& shape);

}  // namespace saccade::graph
