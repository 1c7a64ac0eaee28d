#pragma once

#include <span>

#include "graph/plan.h"

namespace saccade::graph {

// Sets the plan's arena size and each storage's place in it. Storages that are never in use at the
// same time share memory; those in `kept` have theirs to themselves.
void assign_arena(Plan& plan, std::span<const int> kept);

}  // namespace saccade::graph
