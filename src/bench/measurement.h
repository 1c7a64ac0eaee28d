#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gpu/device.h"

// What every benchmark shares: repeats reduced to a median and a spread, and the report.
namespace saccade::bench {

// Interpolates between neighbours. `share` runs from 0 to 1, and there must be a sample.
double percentile(std::vector<double> samples, double share);

struct Figure {
  std::string key;              // In JSON, such as "frames_per_second".
  std::string label;            // In the table, such as "frames/s".
  std::vector<double> samples;  // One for each repeat. With none, it could not be measured.
};

// Names and values, such as {"model", "yolox-s"}.
using Conditions = std::vector<std::pair<std::string, std::string>>;

// The version, the device and the cores, to which a benchmark adds its own.
Conditions machine_conditions(const std::optional<gpu::Device>& device);

struct Report {
  std::string benchmark;  // Such as "pipeline".
  Conditions conditions;
  std::vector<Figure> figures;
};

std::string to_table(const Report& report);

// {"benchmark": ..., "conditions": {NAME: TEXT}, "figures": {KEY: FIGURE}}, where FIGURE is
// {"median", "min", "max", "samples"}, or null when it could not be measured.
std::string to_json(const Report& report);

// Prints the table to standard output, and writes the JSON unless the path is empty.
void publish(const Report& report, const std::filesystem::path& json_path);

}  // namespace saccade::bench
