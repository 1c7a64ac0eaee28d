#pragma once

#include <vector>

#include "graph/plan/plan.h"

namespace saccade::graph {

// For each stream, the latest of its steps that has certainly finished, or -1.
using Progress = std::vector<int>;

// Gives each step one of up to `streams` streams, and the steps that it must wait for. The slowest
// path through the plan stays on stream 0. Returns the progress at which each step starts.
std::vector<Progress> schedule(Plan& plan, int streams);

}  // namespace saccade::graph
