#include "bench/model/model_bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <exception>
#include <map>
#include <random>
#include <string_view>

#include "base/log.h"
#include "bench/model/layer_bench.h"
#include "bench/report/report_format.h"
#include "engine/network.h"
#include "graph/plan/precision.h"
#include "tasks/detect/best_class.h"

namespace saccade::bench {
namespace {

constexpr int repeats = 7;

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

int runs_to_fill_repeat(double total_seconds, double seconds_per_run) {
  constexpr double shortest_run = 1e-5;
  return static_cast<int>(
      std::ceil(total_seconds / (repeats + 1) / std::max(seconds_per_run, shortest_run)));
}

// The seconds for one batch, in each repeat. A first repeat warms up and is not counted.
std::vector<double> time_repeats(engine::Network& network, double total_seconds) {
  const int first_runs = runs_to_fill_repeat(total_seconds, network.time(1));
  const int runs = runs_to_fill_repeat(total_seconds, network.time(first_runs));
  std::vector<double> seconds(repeats);
  std::ranges::generate(seconds, [&] { return network.time(runs); });
  return seconds;
}

// By batch size.
using LayersBySize = std::map<int, std::vector<LayerTimes>>;

// Adds to `layers` too, unless it is null.
std::vector<Figure> measure_batch(const model::Model& detector,
                                  const std::optional<gpu::Device>& device, int batch,
                                  double total_seconds, LayersBySize* layers) {
  const auto start = std::chrono::steady_clock::now();
  const auto network = engine::make_network(detector.graph, batch, device);
  const std::chrono::duration<double> build_time = std::chrono::steady_clock::now() - start;
  const graph::Tensor input = noise_pictures(detector.input, batch);
  network->run({&input, 1});

  Figure rate{"frames_per_second", "frames/s"};
  Figure time{"milliseconds", "ms"};
  for (const double seconds : time_repeats(*network, total_seconds)) {
    rate.samples.push_back(batch / seconds);
    time.samples.push_back(seconds * 1e3);
  }
  if (layers != nullptr) {
    const int runs = runs_to_fill_repeat(total_seconds, median(time) / 1e3);
    layers->emplace(batch, measure_layers(*network, repeats, runs));
  }
  return {rate, time, {"build_seconds", "s to build", {build_time.count()}}};
}

Table measure_batches(const model::Model& detector, const std::optional<gpu::Device>& device,
                      const std::vector<int>& batch_sizes, double seconds_each,
                      LayersBySize* layers) {
  Table table{"batches", "The network alone, by batch size", "frames/s", Table::Chart::bars};
  for (const int batch : batch_sizes) {
    log::info("measuring a batch of {}", batch);
    Table::Line line{std::to_string(batch), fmt::format("batch {}", batch)};
    try {
      line.figures = measure_batch(detector, device, batch, seconds_each, layers);
    } catch (const std::exception& error) {
      // The sizes rise, and a larger batch will not run where the smallest does not.
      if (table.lines.empty()) {
        throw;
      }
      line.note = error.what();
    }
    table.lines.push_back(std::move(line));
  }
  return squared(table);
}

std::string answer(const std::string& name, const Table& table) {
  const Table::Line& smallest = table.lines.front();
  const Table::Line& fastest = *std::ranges::max_element(
      table.lines, {}, [](const Table::Line& line) { return median(line.figures[0]); });
  std::string text = fmt::format("The network of {} runs at {} frames/s at {}, which takes {} ms.",
                                 name, rounded(median(fastest.figures[0])), fastest.label,
                                 rounded(median(fastest.figures[1])));
  if (&fastest != &smallest) {
    text += fmt::format(" At {} it answers in {} ms, at {} frames/s.", smallest.label,
                        rounded(median(smallest.figures[1])), rounded(median(smallest.figures[0])));
  }
  return text;
}

void add_layers(Report& report, const LayersBySize& layers,
                const std::optional<gpu::Device>& device) {
  log::info("measuring the device's peaks");
  Peaks peaks = measure_peaks(device);
  for (const auto& [batch, times] : layers) {
    peaks.raise_to(times);
  }
  for (const auto& [batch, times] : layers) {
    report_layers(report, batch, times, peaks);
  }
  const Conditions conditions = peak_conditions(peaks);
  report.conditions.insert(report.conditions.end(), conditions.begin(), conditions.end());
  report.notes.emplace_back(
      "A layer's floor is the larger of its FLOP over the peak rate and its bytes over the peak "
      "bandwidth, both measured on this device. A layer whose data stays in a cache can beat it.");
}

}  // namespace

Report measure_model(model::Model detector, const std::optional<gpu::Device>& device,
                     std::vector<int> batch_sizes, double seconds_each, bool by_layer) {
  if (device) {
    tasks::keep_best_classes(detector.graph, detector.head);
  }
  if (batch_sizes.empty()) {
    batch_sizes = device ? std::vector{1, 8, 32} : std::vector{1};
  }
  std::ranges::sort(batch_sizes);
  batch_sizes.erase(std::unique(batch_sizes.begin(), batch_sizes.end()), batch_sizes.end());

  const Element element =
      device ? layer_element(graph::layer_precision(detector.graph)) : Element::f32;
  Report report{.benchmark = "model", .conditions = machine_conditions(device)};
  report.conditions.insert(
      report.conditions.end(),
      {{"model", detector.name},
       {"sha256", detector.sha256},
       {"input", fmt::format("{}x{} noise", detector.input.width, detector.input.height)},
       {"precision", std::string(traits_of(element).name)},
       {"gflop", fmt::format("{:.3f}", graph::count_flops(detector.graph) / 1e9)},
       {"repeats", std::to_string(repeats)}});
  LayersBySize layers;
  const Table table =
      measure_batches(detector, device, batch_sizes, seconds_each, by_layer ? &layers : nullptr);
  for (const Table::Line& line : table.lines) {
    for (const Figure& figure : line.figures) {
      report.figures.push_back({fmt::format("batch_{}_{}", line.key, figure.key),
                                fmt::format("{}: {}", line.label, figure.label), figure.samples});
    }
  }
  report.answer = answer(detector.name, table);
  report.tables = {table};
  report.notes = {
      "Decoding, preprocessing, copies and box decoding are left out. `saccade bench pipeline` "
      "includes them."};
  if (by_layer) {
    add_layers(report, layers, device);
  }
  return report;
}

}  // namespace saccade::bench
