#pragma once

#include "graph/plan/plan.h"

// Joins steps that turn out to write side by side, once the plan has placed their results.
namespace saccade::graph {

// Equal pools that each read the one before become the levels of one step.
void fuse_pool_pyramids(Plan& plan);

// Chains that each write some columns of the same rows become one step. Alone, a narrow one makes
// the card read and write far more memory than it changes.
void splice_chains(Plan& plan);

}  // namespace saccade::graph
