#include "bench/model_bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <string_view>

#include "base/log.h"
#include "engine/network.h"

namespace saccade::bench {
namespace {

constexpr int repeats = 7;
constexpr double repeat_seconds = 0.2;

// Noise at the levels that pictures have. Zeros would flatter a GPU, which runs faster on them.
graph::Tensor noise_pictures(const InputFormat& format, int batch) {
  graph::Tensor tensor{.shape = {batch, 3, format.height, format.width}};
  tensor.reals.reserve(graph::element_count(tensor.shape));
  std::mt19937 random(1);
  for (int plane = 0; plane < batch * 3; ++plane) {
    for (int pixel = 0; pixel < format.height * format.width; ++pixel) {
      const auto level = static_cast<float>(random() % 256);
      tensor.reals.push_back(level * format.scale[plane % 3] + format.offset[plane % 3]);
    }
  }
  return tensor;
}

int runs_to_fill_repeat(double seconds_per_run) {
  constexpr double shortest_run = 1e-5;
  return static_cast<int>(std::ceil(repeat_seconds / std::max(seconds_per_run, shortest_run)));
}

// The seconds for one batch, in each repeat. A first repeat warms up and is not counted.
std::vector<double> time_repeats(engine::Network& network) {
  const int runs = runs_to_fill_repeat(network.time(runs_to_fill_repeat(network.time(1))));
  std::vector<double> seconds(repeats);
  std::ranges::generate(seconds, [&] { return network.time(runs); });
  return seconds;
}

void measure_batch(const model::Detector& detector, const std::optional<gpu::Device>& device,
                   int batch, std::vector<Figure>& figures) {
  const auto start = std::chrono::steady_clock::now();
  const auto network = engine::make_network(detector.graph, batch, device);
  const std::chrono::duration<double> build_time = std::chrono::steady_clock::now() - start;
  const graph::Tensor input = noise_pictures(detector.input, batch);
  network->run({&input, 1});

  const auto figure = [batch](std::string_view key, std::string_view label) {
    return Figure{fmt::format("batch_{}_{}", batch, key),
                  fmt::format("batch {}: {}", batch, label)};
  };
  Figure time = figure("milliseconds", "ms");
  Figure rate = figure("frames_per_second", "frames/s");
  Figure build = figure("build_seconds", "s to build");
  for (const double seconds : time_repeats(*network)) {
    time.samples.push_back(seconds * 1e3);
    rate.samples.push_back(batch / seconds);
  }
  build.samples.push_back(build_time.count());
  figures.insert(figures.end(), {time, rate, build});
}

}  // namespace

Report measure_model(const model::Detector& detector, const std::optional<gpu::Device>& device,
                     std::vector<int> batch_sizes) {
  if (batch_sizes.empty()) {
    batch_sizes = device ? std::vector{1, 8, 32} : std::vector{1};
  }
  std::ranges::sort(batch_sizes);
  batch_sizes.erase(std::unique(batch_sizes.begin(), batch_sizes.end()), batch_sizes.end());

  Report report{.benchmark = "model", .conditions = machine_conditions(device)};
  report.conditions.insert(
      report.conditions.end(),
      {{"model", detector.name},
       {"sha256", detector.sha256},
       {"input", fmt::format("{}x{} noise", detector.input.width, detector.input.height)},
       {"precision", device ? "FP16" : "FP32"},
       {"gflop", fmt::format("{:.3f}", graph::count_flops(detector.graph) / 1e9)},
       {"repeats", std::to_string(repeats)}});
  for (const int batch : batch_sizes) {
    log::info("measuring a batch of {}", batch);
    measure_batch(detector, device, batch, report.figures);
  }
  return report;
}

}  // namespace saccade::bench
