#pragma once

#include <functional>

#include "gpu/cuda_owners.h"

namespace saccade::gpu {

// How a graph can choose its own way: by one switch node from CUDA 12.8, or by an if node for each
// branch from 12.4.
enum class Branching { none, ifs, one_switch };

// The best that both the toolkit and the driver have.
Branching available_branching();

// Several sequences of work, captured once. A launch runs the one that a number in the card's
// memory names when the stream gets there, or none if it names none.
// `enqueue` puts one branch on the stream: kernels, and copies that touch no pageable memory. It
// may fork to other streams and join, but not record a timing event. Throws Error if CUDA refuses.
GraphExec capture_branches(Branching branching, const int* choice, int branches, StreamView stream,
                           const std::function<void(int branch)>& enqueue);

}  // namespace saccade::gpu
