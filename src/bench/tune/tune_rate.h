#pragma once

#include <cstddef>
#include <functional>

namespace saccade::bench::tune {

// Calls `work` over and over on that many threads, each with its number, and gives the calls a
// second of them all, after a warm-up. Throws what `work` throws.
double calls_per_second(std::size_t threads, double seconds,
                        const std::function<void(std::size_t thread)>& work);

}  // namespace saccade::bench::tune
