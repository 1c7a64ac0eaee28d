#include "bench/model/layer_bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <random>

#include "base/text.h"
#include "base/threads/cores.h"
#include "bench/report/report_format.h"

namespace saccade::bench {
namespace {

// A chain of layers on noise. It starts and ends thin, so that little is uploaded or read back.
class TestNetwork {
 public:
  TestNetwork(int side, Precision precision) {
    graph_.precision = precision;
    graph_.input_shapes = {{1, thin, side, side}};
    last_ = graph_.add_value("noise", graph_.input_shapes[0]);
    graph_.inputs = {last_};
  }

  TestNetwork& convolve(int filters, int size) {
    graph::Shape shape = graph_.shape(last_);
    const int pad = size / 2;
    const float limit = std::sqrt(3 / static_cast<float>(shape[1] * size * size));
    graph::Conv conv{std::make_shared<graph::Tensor>(noise({filters, shape[1], size, size}, limit)),
                     std::make_shared<graph::Tensor>(noise({filters}, 1)),
                     {.size = {size, size}, .pad_before = {pad, pad}, .pad_after = {pad, pad}}};
    shape[1] = filters;
    last_ = graph_.add_node("convolution", std::move(conv), {last_}, shape);
    return *this;
  }

  TestNetwork& halve() {
    last_ = graph_.add_node("halving", graph::Elementwise{{{Function::multiply, -1, 0.5F}}},
                            {last_}, graph_.shape(last_));
    return *this;
  }

  // The highest rate that any of its layers reaches in any repeat.
  double best_rate(double graph::Cost::* amount, int batch,
                   const std::optional<gpu::Device>& device) {
    constexpr int repeats = 9;
    convolve(thin, 1);
    graph_.outputs = {last_};
    const auto network = engine::make_network(graph_, batch, device);
    graph::Shape shape = graph_.input_shapes[0];
    shape[0] = batch;
    const graph::Tensor input = noise(shape, 1);
    network->run({&input, 1});
    double best = 0;
    for (const LayerTimes& layer : measure_layers(*network, repeats, 1)) {
      best = std::max(best, layer.cost.*amount / std::ranges::min(layer.seconds));
    }
    return best;
  }

 private:
  static constexpr int thin = 8;

  graph::Tensor noise(const graph::Shape& shape, float limit) {
    graph::Tensor tensor{shape, std::vector<float>(graph::element_count(shape))};
    std::uniform_real_distribution<float> numbers(-limit, limit);
    std::ranges::generate(tensor.reals, [&] { return numbers(random_); });
    return tensor;
  }

  std::minstd_rand random_{1};
  graph::Graph graph_;
  graph::ValueId last_ = graph::no_value;
};

// A time in microseconds for each repeat, and what it is held against.
struct Entry {
  std::vector<double> times;
  double floor = 0;
  int layers = 0;

  void add(const LayerTimes& layer, const Peaks& peaks) {
    times.resize(layer.seconds.size());
    for (std::size_t repeat = 0; repeat < times.size(); ++repeat) {
      times[repeat] += layer.seconds[repeat] * 1e6;
    }
    floor += peaks.floor(layer.cost) * 1e6;
    ++layers;
  }

  double time() const { return percentile(times, 0.5); }

  std::vector<Figure> figures() const {
    return {{"gap_microseconds", "gap, µs", {time() - floor}},
            {"microseconds", "time, µs", times},
            {"floor_microseconds", "floor, µs", {floor}}};
  }
};

// Exporters put what tells layers apart at the end of their names.
std::string tail(const std::string& name, std::size_t room) {
  if (name.size() <= room) {
    return name;
  }
  std::size_t start = name.size() - room + 1;
  while (start < name.size() && (name[start] & 0xC0) == 0x80) {
    ++start;
  }
  return "…" + name.substr(start);
}

Table::Line layer_line(std::size_t index, const LayerTimes& layer, const Peaks& peaks) {
  constexpr std::size_t label_width = 52;
  constexpr std::size_t shortest_name = 8;
  const graph::Cost& cost = layer.cost;
  const std::string what = fmt::format("{} {} {} ", index, cost.kind, cost.size);
  const std::size_t room = label_width - std::min(what.size(), label_width - shortest_name);
  Entry entry;
  entry.add(layer, peaks);
  Table::Line line{fmt::format("{} {}", index, cost.name), what + tail(cost.name, room),
                   entry.figures()};
  line.figures.push_back({"megaflop", "MFLOP", {cost.flops / 1e6}});
  line.figures.push_back({"megabytes", "MB", {cost.bytes / 1e6}});
  return line;
}

void sort_by_gap(Table& table) {
  std::multimap<double, Table::Line, std::greater<>> lines;
  for (const Table::Line& line : table.lines) {
    lines.emplace(median(line.figures.front()), line);
  }
  std::ranges::transform(lines, table.lines.begin(), [](const auto& pair) { return pair.second; });
}

}  // namespace

double Peaks::floor(const graph::Cost& cost) const {
  return std::max(cost.flops / flops.at(cost.element), cost.bytes / bytes);
}

void Peaks::raise_to(std::span<const LayerTimes> layers) {
  for (const LayerTimes& layer : layers) {
    double& peak = flops[layer.cost.element];
    if (layer.cost.flops > 0) {
      peak = std::max(peak, layer.cost.flops / percentile(layer.seconds, 0.5));
    }
  }
}

Peaks measure_peaks(const std::optional<gpu::Device>& device) {
  // Enough to occupy the whole device, and to pass the size of its caches.
  const int batch = device ? 16 : std::max(available_cores() / 2, 1);
  const int channels = device ? 512 : 128;
  Peaks peaks;
  for (const Precision precision : {Precision::fp16, Precision::fp32}) {
    if (device || precision == Precision::fp32) {
      peaks.flops[layer_element(precision)] = TestNetwork(64, precision)
                                                  .convolve(channels, 1)
                                                  .convolve(channels, 3)
                                                  .best_rate(&graph::Cost::flops, batch, device);
    }
  }
  peaks.bytes = TestNetwork(256, Precision::fp16)
                    .convolve(device ? 128 : 256, 1)
                    .halve()
                    .best_rate(&graph::Cost::bytes, batch, device);
  return peaks;
}

Conditions peak_conditions(const Peaks& peaks) {
  Conditions conditions;
  for (const auto& [element, flops] : peaks.flops) {
    conditions.emplace_back(
        fmt::format("peak_{}_gflop_per_second", lower_case(traits_of(element).name)),
        rounded(flops / 1e9));
  }
  conditions.emplace_back("peak_gb_per_second", rounded(peaks.bytes / 1e9));
  return conditions;
}

std::vector<LayerTimes> measure_layers(engine::Network& network, int repeats, int runs) {
  std::vector<LayerTimes> layers;
  for (graph::Cost& cost : network.layers()) {
    layers.push_back({std::move(cost)});
  }
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const std::vector<double> seconds = network.time_layers(runs);
    for (std::size_t index = 0; index < layers.size(); ++index) {
      layers[index].seconds.push_back(seconds[index]);
    }
  }
  return layers;
}

void report_layers(Report& report, int batch, std::span<const LayerTimes> layers,
                   const Peaks& peaks) {
  if (layers.empty()) {
    return;
  }
  Table each{fmt::format("layers_{}", batch),
             fmt::format("Each layer at batch {}, furthest above its floor first", batch), "µs"};
  std::map<std::string, Entry> by_kind;
  Entry all;
  for (std::size_t index = 0; index < layers.size(); ++index) {
    each.lines.push_back(layer_line(index, layers[index], peaks));
    by_kind[layers[index].cost.kind].add(layers[index], peaks);
    all.add(layers[index], peaks);
  }
  Table kinds{fmt::format("kinds_{}", batch),
              fmt::format("Time above the floor at batch {}, by kind of layer", batch), "µs",
              Table::Chart::bars};
  for (const auto& [kind, entry] : by_kind) {
    kinds.lines.push_back({kind, kind, entry.figures()});
    kinds.lines.back().figures.push_back({"layers", "layers", {static_cast<double>(entry.layers)}});
  }
  sort_by_gap(each);
  sort_by_gap(kinds);
  report.answer += fmt::format(
      " At batch {} its {} layers take {} ms, against a floor of {} ms; the largest gap, {} µs, is "
      "in layer {}.",
      batch, layers.size(), rounded(all.time() / 1e3), rounded(all.floor / 1e3),
      rounded(median(each.lines.front().figures.front())), each.lines.front().key);
  report.tables.push_back(std::move(kinds));
  report.tables.push_back(std::move(each));
}

}  // namespace saccade::bench
