#pragma once

#include <vector>

#include "graph/plan/plan.h"

// The memory that steps touch.
namespace saccade::graph {

std::vector<View> views_read(const Step& step);
const View& view_written(const Step& step);

// False only when the views certainly share no element, as with slices of one image's channels.
bool may_overlap(const View& first, const View& second);

// For each step, the earlier ones that write what it touches or read what it writes, in order.
// Storages count as separate, wherever the arena puts them.
std::vector<std::vector<int>> find_dependencies(const Plan& plan);

}  // namespace saccade::graph
