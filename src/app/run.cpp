#include "app/run.h"

#include <unistd.h>

#include <algorithm>

#include "app/inputs.h"
#include "app/interrupt.h"
#include "app/report_flags.h"
#include "app/run_trace.h"
#include "app/summary.h"
#include "base/error.h"
#include "pipeline/annotation_target.h"
#include "pipeline/resources.h"
#include "sink/annotation_sink.h"
#include "sink/record_sink.h"
#include "sink/trace.h"

namespace saccade::app {
namespace {

namespace fs = std::filesystem;

struct Files {
  std::vector<pipeline::SourceOptions> sources;
  std::vector<std::string> videos;  // One for each source, or none.
};

void check_outputs(const config::Flags& flags, const config::Config& config, const Files& files) {
  if (config.sinks.empty() && files.videos.empty()) {
    throw UsageError("there is no output: add a sink, or use -o or --annotate");
  }
  sink::OverwriteGuard guard;
  guard_inputs(guard, flags, config, files.sources);
  for (const sink::SinkOptions& options : config.sinks) {
    if (options.path.empty()) {
      guard.add_output("/dev/stdout", "the output");
    } else {
      guard_text_output(guard, options.path, "the output");
    }
  }
  if (flags.trace == "" || flags.trace == "-") {
    throw UsageError("--trace: expected a file's path");
  }
  if (flags.trace) {
    guard_text_output(guard, *flags.trace, "the trace");
    check_writable(*flags.trace, "--trace");
  }
  for (const std::string& video : files.videos) {
    guard.add_output(video, "the annotated video");
  }
  if (const auto problem = files.videos.empty() ? std::nullopt : video::annotation_problem()) {
    throw UsageError("cannot annotate: " + *problem);
  }
}

Files plan_files(const config::Flags& flags, const config::Config& config) {
  const pipeline::AnnotationTarget target(config.annotate);
  Files files{list_sources(config)};
  files.videos = target.files_for(files.sources);
  check_outputs(flags, config, files);
  return files;
}

std::unique_ptr<sink::Sink> make_annotation_sink(const Files& files,
                                                 const pipeline::Resources& resources) {
  const fs::path folder = fs::path(files.videos.front()).parent_path();
  std::error_code fault;
  if (!folder.empty() && !fs::create_directories(folder, fault) && fault) {
    throw Error(fmt::format("{}: cannot make the folder: {}", folder.string(), fault.message()));
  }
  const auto make = [&](const sink::Source& source) {
    return video::make_annotator({files.videos[source.id], resources.labels, source.frame_rate,
                                  resources.device, resources.options.transfer,
                                  resources.recorder});
  };
  return std::make_unique<sink::AnnotationSink>(make, files.videos.size());
}

sink::Outputs open_outputs(const config::Config& config, const Files& files,
                           const pipeline::Resources& resources) {
  const sink::RunInfo info = pipeline::describe_run(resources);
  sink::Outputs outputs;
  for (const sink::SinkOptions& options : config.sinks) {
    outputs.add([&] { return std::make_unique<sink::RecordSink>(options.path, info); });
  }
  if (!files.videos.empty()) {
    outputs.add([&] { return make_annotation_sink(files, resources); });
  }
  return outputs;
}

// Records that scroll up the same terminal would tear the bar.
bool shows_progress(const config::Config& config) {
  const bool prints_records = std::find(config.sinks.begin(), config.sinks.end(),
                                        sink::SinkOptions{}) != config.sinks.end();
  return log::on_terminal() && !(prints_records && isatty(STDOUT_FILENO) != 0);
}

pipeline::Statistics supervise(pipeline::Pipeline& pipeline, bool with_progress) {
  bool stopping = false;
  do {
    if (interrupted() && !stopping) {
      stopping = true;
      pipeline.stop();
      log::info("finishing the batches in flight; interrupt again to end at once");
    }
    if (with_progress) {
      log::set_status_line(progress_line(pipeline.statistics()));
    }
  } while (!pipeline.wait_for(std::chrono::milliseconds(50)));
  log::set_status_line("");
  return pipeline.statistics();
}

pipeline::Resources prepare(const config::Flags& flags, const config::Config& config,
                            const Files& files) {
  const auto recorder = std::make_shared<Recorder>(flags.trace ? sink::trace_span_limit : 0);
  pipeline::Resources resources = pipeline::load_resources(
      config.model, config.device, {config.pipeline, files.sources.size(), recorder});
  log::info("running {} on {}", resources.model_name, pipeline::device_name(resources));
  if (!resources.device && config.pipeline.transfer != gpu::TransferOptions{}) {
    log::warning("the transfer settings have no effect: on the CPU, no frame crosses a bus");
  }
  return resources;
}

}  // namespace

int run(const config::Flags& flags) {
  const config::Config config = config::load_config(flags);
  log::set_level(config.log_level);
  const Files files = plan_files(flags, config);
  const pipeline::Resources resources = prepare(flags, config, files);

  // Only now, so that a bad command or model, or an early Ctrl-C, leaves existing outputs alone.
  defer_first_interrupt();
  sink::Outputs outputs = open_outputs(config, files, resources);
  if (!outputs.any_alive()) {
    return 1;
  }
  std::optional<TraceFile> trace;
  if (flags.trace) {
    trace.emplace(*flags.trace);
  }
  pipeline::Statistics statistics;
  {
    pipeline::Pipeline pipeline(files.sources, resources.open_reader, *resources.engine, outputs,
                                resources.limits, resources.recorder.get());
    statistics = supervise(pipeline, shows_progress(config));
  }
  outputs.close();
  const bool trace_failed = trace && !trace->write(resources.recorder->timeline());
  log_summary(statistics, resources);
  const bool failed = statistics.delivered.failed > 0 || statistics.engine_failed ||
                      outputs.failures() > 0 || trace_failed;
  return failed ? 1 : 0;
}

}  // namespace saccade::app
