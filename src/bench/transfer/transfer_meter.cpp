#include "bench/transfer/transfer_meter.h"

#include <fmt/core.h>

#include <algorithm>

namespace saccade::bench {
namespace {

double seconds_since(TimePoint then) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - then).count();
}

}  // namespace

std::vector<std::size_t> copy_sizes(std::size_t largest) {
  std::vector<std::size_t> sizes;
  for (std::size_t size = 4 * kibibyte; size < largest; size *= size < 16 * mebibyte ? 2 : 4) {
    sizes.push_back(size);
  }
  sizes.push_back(largest);
  return sizes;
}

std::string size_label(std::size_t bytes) {
  return bytes < mebibyte ? fmt::format("{} KiB", bytes / kibibyte)
                          : fmt::format("{} MiB", bytes / mebibyte);
}

BandwidthMeter::BandwidthMeter(double seconds, std::size_t steps)
    : seconds_(seconds), steps_left_(std::max<std::size_t>(steps, 1)) {}

std::vector<double> BandwidthMeter::measure(gpu::TransferPath& route, std::size_t total_bytes) {
  const TimePoint start = std::chrono::steady_clock::now();
  const double share = (seconds_ - seconds_since(began_)) / static_cast<double>(steps_left_);
  steps_left_ = std::max<std::size_t>(steps_left_ - 1, 1);

  route.cross();
  std::vector<double> samples;
  while (samples.size() < fewest_repeats ||
         (samples.size() < most_repeats && seconds_since(start) < share)) {
    samples.push_back(static_cast<double>(total_bytes) / 1e9 / route.cross());
  }
  return samples;
}

bool BandwidthMeter::can_afford(std::size_t total_bytes, double gigabytes_per_second) const {
  constexpr double largest_share = 0.05;
  const double each = static_cast<double>(total_bytes) / 1e9 / gigabytes_per_second;
  return each * (1 + fewest_repeats) <= seconds_ * largest_share;
}

}  // namespace saccade::bench
