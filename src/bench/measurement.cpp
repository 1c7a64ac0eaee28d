#include "bench/measurement.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/cores.h"
#include "saccade/version.h"
#include "sink/json.h"
#include "sink/output_file.h"

namespace saccade::bench {
namespace {

constexpr int json_decimals = 6;

std::string rounded(double value) {
  const double size = std::abs(value);
  return fmt::format("{:.{}f}", value, size >= 1000 ? 0 : size >= 10 ? 1 : 2);
}

std::string table_row(const Figure& figure, std::size_t width) {
  if (figure.samples.empty()) {
    return fmt::format("{:<{}}  not measured\n", figure.label, width);
  }
  return fmt::format("{:<{}}  {:>9}  {:>9}  {:>9}\n", figure.label, width,
                     rounded(percentile(figure.samples, 0.5)),
                     rounded(percentile(figure.samples, 0)),
                     rounded(percentile(figure.samples, 1)));
}

void append_figure(std::string& out, const Figure& figure) {
  if (figure.samples.empty()) {
    out += "null";
    return;
  }
  out += R"({"median":)";
  sink::append_number(out, percentile(figure.samples, 0.5), json_decimals);
  out += R"(,"min":)";
  sink::append_number(out, percentile(figure.samples, 0), json_decimals);
  out += R"(,"max":)";
  sink::append_number(out, percentile(figure.samples, 1), json_decimals);
  out += R"(,"samples":[)";
  for (const double sample : figure.samples) {
    sink::append_separator(out);
    sink::append_number(out, sample, json_decimals);
  }
  out += "]}";
}

}  // namespace

double percentile(std::vector<double> samples, double share) {
  std::sort(samples.begin(), samples.end());
  const double position = share * static_cast<double>(samples.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, samples.size() - 1);
  return std::lerp(samples.at(below), samples.at(above), position - static_cast<double>(below));
}

Conditions machine_conditions(const std::optional<gpu::Device>& device) {
  Conditions conditions{{"version", std::string(version())},
                        {"device", device ? device->name : "cpu"}};
  if (device) {
    conditions.emplace_back("driver", fmt::format("CUDA {}.{}", device->driver_version / 1000,
                                                  device->driver_version % 1000 / 10));
  }
  conditions.emplace_back("cores", std::to_string(available_cores()));
  return conditions;
}

std::string to_table(const Report& report) {
  std::size_t width = 0;
  for (const auto& [name, value] : report.conditions) {
    width = std::max(width, name.size());
  }
  for (const Figure& figure : report.figures) {
    width = std::max(width, figure.label.size());
  }
  std::string table;
  for (const auto& [name, value] : report.conditions) {
    table += fmt::format("{:<{}}  {}\n", name, width, value);
  }
  table += fmt::format("\n{:<{}}  {:>9}  {:>9}  {:>9}\n", "", width, "median", "min", "max");
  for (const Figure& figure : report.figures) {
    table += table_row(figure, width);
  }
  return table;
}

std::string to_json(const Report& report) {
  std::string out = R"({"benchmark":)";
  sink::append_string(out, report.benchmark);
  out += R"(,"conditions":)";
  sink::append_object(out, report.conditions);
  out += R"(,"figures":{)";
  for (const Figure& figure : report.figures) {
    sink::append_separator(out);
    sink::append_string(out, figure.key);
    out += ':';
    append_figure(out, figure);
  }
  return out + "}}\n";
}

void publish(const Report& report, const ReportPaths& paths) {
  publish(report, paths.json);
}

void publish(const Report& report, const std::filesystem::path& json_path) {
  sink::OutputFile("").write(to_table(report));
  if (!json_path.empty()) {
    sink::OutputFile file(json_path);
    file.write(to_json(report));
    file.close();
  }
}

}  // namespace saccade::bench
