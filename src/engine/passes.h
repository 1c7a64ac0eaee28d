#pragma once

#include <span>
#include <vector>

namespace saccade::engine {

// Batches that run one after another, each as its place in a list of sizes.
using Passes = std::vector<int>;

// For each number of frames from 0 to the largest size, the quickest few passes that hold them.
// `sizes` ascend, and `times` has what each takes. No choice adds up to more than the largest size.
std::vector<Passes> choose_passes(std::span<const int> sizes, std::span<const float> times);

}  // namespace saccade::engine
