#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/timing/recorder.h"
#include "gpu/bus.h"

namespace saccade::bench {

constexpr std::size_t kibibyte = 1024;
constexpr std::size_t mebibyte = 1024 * kibibyte;
constexpr std::size_t largest_copy = 256 * mebibyte;

// From 4 KiB to the largest, closer together where bandwidth still climbs.
std::vector<std::size_t> copy_sizes(std::size_t largest);

// Such as "64 KiB", for a power of two.
std::string size_label(std::size_t bytes);

// Measures bandwidth step by step, sharing a time limit among the steps.
class BandwidthMeter {
 public:
  static constexpr int fewest_repeats = 3;
  static constexpr int most_repeats = 15;

  BandwidthMeter(double seconds, std::size_t steps);

  // GB/s for each repeat, after one that warms up.
  std::vector<double> measure(gpu::TransferPath& route, std::size_t total_bytes);

  // Whether the fewest repeats, at this speed, leave time for the other steps.
  bool can_afford(std::size_t total_bytes, double gigabytes_per_second) const;

 private:
  double seconds_;
  std::size_t steps_left_;
  TimePoint began_ = std::chrono::steady_clock::now();
};

}  // namespace saccade::bench
