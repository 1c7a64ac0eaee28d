#include "bench/ladder/whole_runs.h"

#include <sys/resource.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/threads/shutdown.h"
#include "bench/clips.h"
#include "bench/probe.h"
#include "sink/records/record_sink.h"

namespace saccade::bench {
namespace {

using pipeline::Resources;
using pipeline::SourceOptions;

struct Run {
  Mark start;
  Mark end;
  Observations observations;
  pipeline::Statistics statistics;
};

Run run_once(std::span<const SourceOptions> sources, const Resources& resources,
             std::optional<double> seconds, const std::string& title) {
  Run run;
  std::atomic<bool> enough = false;
  const ScratchFile records;
  sink::Outputs outputs;
  outputs.add([&] {
    return std::make_unique<sink::RecordSink>(records.path(), pipeline::describe_run(resources));
  });
  outputs.add([&] {
    return std::make_unique<Probe>(resources.limits.open_sources, seconds, run.observations,
                                   enough);
  });
  resources.recorder->reset();
  run.start = run.observations.mark();
  {
    pipeline::Pipeline running(sources, pipeline::plan_pipeline({&resources, 1}), outputs,
                               resources.recorder.get());
    while (!running.wait_for(std::chrono::milliseconds(50))) {
      log::set_status_line(progress_bar(running.statistics().progress) + "  " + title);
      if (enough) {
        running.stop();
      }
    }
    run.statistics = running.statistics();
  }
  outputs.close();
  run.end = run.observations.mark();
  log::set_status_line("");
  if (run.statistics.delivered.failed > 0 || outputs.failures() > 0 || run.end.frames == 0) {
    throw Error("nothing was measured, because not every frame was analysed and written");
  }
  return run;
}

// Enough to fill the pools and to use every lane, without taking as long as a timed run.
void warm_up(std::span<const SourceOptions> sources, const Resources& resources,
             std::optional<double> seconds) {
  const std::span<const SourceOptions> open = sources.first(resources.limits.open_sources);
  const auto frames = static_cast<std::int64_t>(
      2 * pipeline::frames_in_flight(*resources.engine(), open.size()) / open.size());
  std::vector<SourceOptions> shortened(open.begin(), open.end());
  for (SourceOptions& source : shortened) {
    source.max_frames = source.max_frames > 0 ? std::min(source.max_frames, frames) : frames;
  }
  run_once(shortened, resources, seconds, "warming up");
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

std::vector<Reading> readings_of(const Run& run, const Resources& resources) {
  const Observations& seen = run.observations;
  const pipeline::Statistics& totals = run.statistics;
  const Period whole = seen.between(run.start, run.end);
  // Results come in bursts, which would decide the rate of a period shorter than the window.
  const auto window = static_cast<std::int64_t>(
      pipeline::frames_in_flight(*resources.engine(), resources.limits.open_sources));
  std::optional<Period> settled;
  if (seen.steady_start && seen.first_end &&
      seen.first_end->frames - seen.steady_start->frames >= window) {
    settled = seen.between(*seen.steady_start, *seen.first_end);
  }
  const auto steady = [&](double Period::* value) {
    return settled ? std::optional(*settled.*value) : std::nullopt;
  };
  const auto frames = static_cast<double>(totals.delivered.frames);
  return {
      {"frames_per_second", "frames/s, whole run", whole.frames_per_second},
      {"steady_frames_per_second", "frames/s, steady state", steady(&Period::frames_per_second)},
      {"seconds", "seconds, whole run", whole.seconds},
      {"steady_seconds", "seconds, steady state", steady(&Period::seconds)},
      {"cpu_cores", "CPU cores, whole run", whole.cpu_cores},
      {"steady_cpu_cores", "CPU cores, steady state", steady(&Period::cpu_cores)},
      {"latency_p50_ms", "latency p50, ms", whole.latency_p50_ms},
      {"latency_p99_ms", "latency p99, ms", whole.latency_p99_ms},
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

std::string describe_input(std::span<const SourceOptions> sources, const Run& run) {
  const std::set<std::pair<int, int>>& sizes = run.observations.sizes;
  const std::string size = sizes.size() == 1
                               ? fmt::format("{}x{}", sizes.begin()->first, sizes.begin()->second)
                               : fmt::format("{} sizes", sizes.size());
  const std::string others =
      sources.size() > 1 ? fmt::format(" and {} more", sources.size() - 1) : "";
  return fmt::format("{}{}: {} frames of {}", sources.front().name, others, run.end.frames, size);
}

Conditions conditions_of(std::span<const SourceOptions> sources, const Resources& resources,
                         const Run& run) {
  std::vector<std::string> sizes;
  for (const int size : resources.engine()->batch_sizes()) {
    sizes.push_back(std::to_string(size));
  }
  return {{"batch", join(sizes, ", ")},
          {"lanes", std::to_string(resources.engine()->lane_count())},
          {"input", describe_input(sources, run)},
          {"open_sources", std::to_string(resources.limits.open_sources)},
          {"decoded", pipeline::decoders_used(run.statistics)}};
}

}  // namespace

std::vector<double> samples_named(const WholeRuns& runs, const std::string& key) {
  return std::ranges::find(runs.figures, key, &Figure::key)->samples;
}

std::vector<double> settled_samples(const WholeRuns& runs, const std::string& key) {
  const std::vector<double> steady = samples_named(runs, "steady_" + key);
  return steady.empty() ? samples_named(runs, key) : steady;
}

WholeRuns measure_whole_runs(std::span<const SourceOptions> sources, const Resources& resources,
                             int repeats, std::optional<double> seconds) {
  warm_up(sources, resources, seconds);
  WholeRuns runs;
  for (int repeat = 1; repeat <= repeats; ++repeat) {
    const Run run =
        run_once(sources, resources, seconds, fmt::format("run {} of {}", repeat, repeats));
    add_readings(runs.figures, readings_of(run, resources));
    runs.conditions = conditions_of(sources, resources, run);
    runs.facts = pipeline::gather_facts(run.statistics, resources);
    if (shutting_down()) {
      break;
    }
  }
  return runs;
}

}  // namespace saccade::bench
