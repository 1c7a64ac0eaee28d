#include "bench/measurement.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "base/threads/cores.h"
#include "saccade/version.h"
#include "sink/records/output_file.h"

namespace saccade::bench {
namespace {

// An empty path is standard output.
void write_whole(const std::filesystem::path& path, const std::string& text,
                 std::vector<std::string>& faults) {
  try {
    sink::OutputFile file(path);
    file.write(text);
    file.close();
  } catch (const Error& error) {
    faults.emplace_back(error.what());
  }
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

void publish(const Report& report, const ReportPaths& paths) {
  publish(report, paths, to_table(report));
}

void publish(const Report& report, const ReportPaths& paths, const std::string& text) {
  std::vector<std::string> faults;
  write_whole("", text, faults);
  if (!paths.json.empty()) {
    write_whole(paths.json, to_json(report), faults);
  }
  if (!paths.page.empty()) {
    write_whole(paths.page, to_page(report), faults);
  }
  if (!faults.empty()) {
    throw Error(join(faults, "\n"));
  }
}

}  // namespace saccade::bench
