#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/timing/recorder.h"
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

// The same figures for each of several cases, such as the steps of a ladder.
struct Table {
  struct Line {
    std::string key;  // In JSON.
    std::string label;
    std::vector<Figure> figures;  // With the same keys in every line.
    std::string note;             // Such as why it could not be measured.
  };

  enum class Chart {
    none,
    bars,     // Of each line's first figure.
    stacked,  // Of each line's figures, which have one unit and add up.
    curves,   // One for each figure, across the lines. Each line's key is a number.
  };

  std::string key;
  std::string title;
  std::string unit;  // Of what the chart shows.
  Chart chart = Chart::none;
  std::vector<Line> lines;
};

struct Report {
  std::string benchmark;  // Such as "pipeline".
  Conditions conditions;
  std::vector<Figure> figures;
  std::string answer;  // Comes first: what was found and what to do, in a sentence or two.
  std::vector<Table> tables;
  std::vector<std::string> notes;  // Such as what could not be measured, and why.
  Timeline timeline;               // Empty when there is none.
};

// The answer, the tables, the figures, the notes and the conditions, for a terminal.
std::string to_table(const Report& report);

// {"benchmark", "answer", "conditions": {NAME: TEXT}, "figures": {KEY: FIGURE}, "notes": [TEXT],
// "tables": {KEY: {"title", "unit", "lines": [{"key", "label", "note", "figures"}]}}}, where FIGURE
// is {"median", "min", "max", "samples"}, or null when it could not be measured.
std::string to_json(const Report& report);

// One HTML page that needs no script and no other file.
std::string to_page(const Report& report);

// An empty path is not written.
struct ReportPaths {
  std::filesystem::path json;
  std::filesystem::path page;
  bool overwrite = false;
};

// Prints the text to standard output and writes the files. One that fails does not stop the others.
void publish(const Report& report, const ReportPaths& paths);
// With other text for standard output.
void publish(const Report& report, const ReportPaths& paths, const std::string& text);

}  // namespace saccade::bench
