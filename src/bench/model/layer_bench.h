#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/measurement.h"
#include "engine/network.h"

// Each of a network's layers against the least time that it could take on the device.
namespace saccade::bench {

struct LayerTimes {
  graph::Cost cost;
  std::vector<double> seconds;  // One for each repeat.
};

// The most that a device does in a second.
struct Peaks {
  std::map<Element, double> flops;  // For each element that layers compute in there.
  double bytes = 0;

  // The larger of the times for the arithmetic and for the memory, in seconds.
  double floor(const graph::Cost& cost) const;

  // No peak is below the rate of arithmetic that one of these layers reached.
  void raise_to(std::span<const LayerTimes> layers);
};

// Times large layers that suit the device: a convolution, and a pass over memory.
Peaks measure_peaks(const std::optional<gpu::Device>& device);

Conditions peak_conditions(const Peaks& peaks);

// In the network's order. It must have run once, and each repeat runs every layer `runs` times.
std::vector<LayerTimes> measure_layers(engine::Network& network, int repeats, int runs);

// Adds the tables "kinds_N" and "layers_N" for a batch of N, with the largest gap between time and
// floor first, and a sentence to the answer.
void report_layers(Report& report, int batch, std::span<const LayerTimes> layers,
                   const Peaks& peaks);

}  // namespace saccade::bench
