#pragma once

#include <span>

#include "graph/plan/schedule.h"

namespace saccade::graph {

// Sets the plan's arena size and each storage's place in it. Storages that are never in use at the
// same time share memory; those in `kept` have theirs to themselves. It goes by the progress at
// which each step starts, so sharing never makes one stream wait for another.
void assign_arena(Plan& plan, std::span<const int> kept, std::span<const Progress> starts);

}  // namespace saccade::graph
