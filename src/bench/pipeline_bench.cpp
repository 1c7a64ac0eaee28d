#include "bench/pipeline_bench.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "bench/probe.h"
#include "pipeline/source_list.h"
#include "sink/record_sink.h"

namespace saccade::bench {
namespace {

using pipeline::Resources;
using pipeline::SourceOptions;

struct Trial {
  Mark start;
  Mark end;
  Observations observations;
  pipeline::Statistics statistics;
};

// The file has no name once it is open, so even a killed benchmark leaves nothing behind.
std::unique_ptr<sink::Sink> make_scratch_sink(const Resources& resources) {
  std::string path = (std::filesystem::temp_directory_path() / "saccade-bench-XXXXXX").string();
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) {
    throw Error(fmt::format("{}: cannot write: {}", path, system_message(errno)));
  }
  close(descriptor);
  auto records = std::make_unique<sink::RecordSink>(path, pipeline::describe_run(resources));
  unlink(path.c_str());
  return records;
}

Trial run_trial(std::span<const SourceOptions> sources, const Resources& resources,
                const std::string& title) {
  Trial trial;
  sink::Outputs outputs;
  outputs.add([&] { return make_scratch_sink(resources); });
  outputs.add(
      [&] { return std::make_unique<Probe>(resources.limits.open_sources, trial.observations); });
  trial.start = mark_now();
  {
    pipeline::Pipeline running(sources, resources.open_reader, *resources.engine, outputs,
                               resources.limits);
    while (!running.wait_for(std::chrono::milliseconds(200))) {
      log::set_status_line(progress_bar(running.statistics().progress) + "  " + title);
    }
    trial.statistics = running.statistics();
  }
  outputs.close();
  trial.end = mark_now();
  trial.end.frames = trial.statistics.delivered.frames;
  log::set_status_line("");
  if (trial.statistics.delivered.done < sources.size() || outputs.failures() > 0 ||
      trial.end.frames == 0) {
    throw Error("nothing was measured, because not every frame was analysed and written");
  }
  return trial;
}

// Enough to fill the pools and to use every lane, without taking as long as a timed run.
void warm_up(std::span<const SourceOptions> sources, const Resources& resources) {
  const std::span<const SourceOptions> open = sources.first(resources.limits.open_sources);
  const auto frames = static_cast<std::int64_t>(
      2 * pipeline::frames_in_flight(*resources.engine, open.size()) / open.size());
  std::vector<SourceOptions> shortened(open.begin(), open.end());
  for (SourceOptions& source : shortened) {
    source.max_frames = source.max_frames > 0 ? std::min(source.max_frames, frames) : frames;
  }
  run_trial(shortened, resources, "warming up");
}

double peak_resident_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

struct Reading {
  const char* key;
  const char* label;
  std::optional<double> value;
};

struct Rates {
  std::optional<double> seconds;
  std::optional<double> frames_per_second;
  std::optional<double> cores;
};

Rates rates_between(const std::optional<Mark>& start, const std::optional<Mark>& end,
                    std::int64_t least_frames) {
  if (!start || !end || end->frames - start->frames < least_frames) {
    return {};
  }
  const double seconds = std::chrono::duration<double>(end->time - start->time).count();
  return {seconds, static_cast<double>(end->frames - start->frames) / seconds,
          (end->cpu_seconds - start->cpu_seconds) / seconds};
}

std::vector<Reading> readings_of(const Trial& trial, const Resources& resources) {
  const Observations& seen = trial.observations;
  const pipeline::Statistics& totals = trial.statistics;
  const Rates whole = rates_between(trial.start, trial.end, 1);
  // Results come in bursts, which would decide the rate of a stretch shorter than the window.
  const auto window = static_cast<std::int64_t>(
      pipeline::frames_in_flight(*resources.engine, resources.limits.open_sources));
  const Rates steady = rates_between(seen.steady_start, seen.first_end, window);
  const auto frames = static_cast<double>(totals.delivered.frames);
  return {
      {"frames_per_second", "frames/s, whole run", whole.frames_per_second},
      {"steady_frames_per_second", "frames/s, steady state", steady.frames_per_second},
      {"seconds", "seconds, whole run", whole.seconds},
      {"steady_seconds", "seconds, steady state", steady.seconds},
      {"cpu_cores", "CPU cores, whole run", whole.cores},
      {"steady_cpu_cores", "CPU cores, steady state", steady.cores},
      {"latency_p50_ms", "latency p50, ms", percentile(seen.latencies_ms, 0.5)},
      {"latency_p99_ms", "latency p99, ms", percentile(seen.latencies_ms, 0.99)},
      {"boxes_per_frame", "boxes a frame",
       static_cast<double>(totals.delivered.detections) / frames},
      {"batch_size", "frames a batch", totals.batches.mean_size()},
      {"batch_fill", "batch fill", totals.batches.fill()},
      {"peak_rss_mb", "peak resident memory, MB", peak_resident_megabytes()},
  };
}

void add_readings(std::vector<Figure>& figures, const std::vector<Reading>& readings) {
  figures.resize(readings.size());
  for (std::size_t index = 0; index < readings.size(); ++index) {
    figures[index].key = readings[index].key;
    figures[index].label = readings[index].label;
    if (readings[index].value) {
      figures[index].samples.push_back(*readings[index].value);
    }
  }
}

std::string describe_input(std::span<const SourceOptions> sources, const Trial& trial) {
  const std::set<std::pair<int, int>>& sizes = trial.observations.sizes;
  const std::string size = sizes.size() == 1
                               ? fmt::format("{}x{}", sizes.begin()->first, sizes.begin()->second)
                               : fmt::format("{} sizes", sizes.size());
  const std::string others =
      sources.size() > 1 ? fmt::format(" and {} more", sources.size() - 1) : "";
  return fmt::format("{}{}: {} frames of {}", sources.front().name, others, trial.end.frames, size);
}

Conditions conditions_of(std::span<const SourceOptions> sources, const Resources& resources,
                         const Trial& trial) {
  std::vector<std::string> sizes;
  for (const int size : resources.engine->batch_sizes()) {
    sizes.push_back(std::to_string(size));
  }
  Conditions conditions = machine_conditions(resources.device);
  conditions.insert(conditions.end(),
                    {{"model", resources.model_name},
                     {"model_sha256", resources.model_sha256},
                     {"batch", join(sizes, ", ")},
                     {"lanes", std::to_string(resources.engine->lane_count())},
                     {"input", describe_input(sources, trial)},
                     {"open_sources", std::to_string(resources.limits.open_sources)},
                     {"decoded", pipeline::decoders_used(trial.statistics)}});
  return conditions;
}

}  // namespace

std::vector<SourceOptions> copy_sources(std::span<const SourceOptions> sources, int copies) {
  std::vector<SourceOptions> all;
  for (int copy = 0; copy < copies; ++copy) {
    all.insert(all.end(), sources.begin(), sources.end());
  }
  for (SourceOptions& source : all) {
    source.fps = 0;
  }
  return pipeline::expand_sources(all, [](const std::filesystem::path&) { return false; });
}

Report measure_pipeline(std::span<const SourceOptions> sources, const Resources& resources,
                        int repeats) {
  warm_up(sources, resources);
  Report report{"pipeline"};
  for (int repeat = 1; repeat <= repeats; ++repeat) {
    const Trial trial = run_trial(sources, resources, fmt::format("run {} of {}", repeat, repeats));
    add_readings(report.figures, readings_of(trial, resources));
    report.conditions = conditions_of(sources, resources, trial);
  }
  report.conditions.emplace_back("repeats", std::to_string(repeats));
  return report;
}

}  // namespace saccade::bench
