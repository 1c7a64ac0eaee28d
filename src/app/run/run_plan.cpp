#include "app/run/run_plan.h"

#include <algorithm>
#include <utility>

#include "app/inputs.h"
#include "app/report_flags.h"
#include "base/error.h"
#include "pipeline/annotation_target.h"
#include "service/service.h"
#include "video/file/standard_input.h"
#include "video/mp4/annotator.h"

namespace saccade::app {
namespace {

void check_outputs(const config::Flags& flags, const RunPlan& plan) {
  const config::Config& config = plan.config;
  if (config.sinks.empty() && config.annotate.empty() && !plan.serves_http) {
    throw UsageError("there is no output: add a sink, or use -o or --annotate");
  }
  sink::OverwriteGuard guard;
  guard_inputs(guard, flags, config, config.sources);
  for (const sink::SinkOptions& options : config.sinks) {
    if (options.is_standard_output()) {
      guard.add_output("/dev/stdout", "the output");
    } else if (!options.path.empty()) {
      guard_text_output(guard, options.path, sink::kind_of(options), "the output");
    }
  }
  if (flags.trace == "" || flags.trace == "-") {
    throw UsageError("--trace: expected a file's path");
  }
  if (flags.trace) {
    guard_text_output(guard, *flags.trace, sink::OutputKind::trace, "the trace");
    check_writable(*flags.trace, "--trace");
  }
  for (const auto& [source, video] : plan.videos) {
    guard.add_output(video, "the annotated video");
  }
  if (const auto problem = plan.videos.empty() ? std::nullopt : video::annotation_problem()) {
    throw UsageError("cannot annotate: " + *problem);
  }
}

}  // namespace

bool RunPlan::appends() const {
  return waits_for_sources() || service::has_cameras(config);
}

RunPlan plan_run(const config::Flags& flags, config::Config config) {
  using Mode = config::HttpOptions::Mode;
  const pipeline::AnnotationTarget target(config.annotate);
  RunPlan plan{.has_cameras = service::has_cameras(config)};
  plan.serves_http =
      config.http.mode == Mode::on || (config.http.mode == Mode::automatic && plan.has_cameras);
  if (!plan.serves_http) {
    require_sources(config);
  }
  if (flags.resume && (plan.has_cameras || config.sources.empty())) {
    throw UsageError("--resume is for files: a camera has no end to carry on to");
  }
  if (flags.resume && std::ranges::any_of(config.sources, video::is_standard_input,
                                          &pipeline::SourceOptions::url)) {
    throw UsageError(
        "--resume cannot tell whether standard input holds what it did before; name the file");
  }
  plan.is_trial = !plan.has_cameras && (!flags.sources.empty() || flags.sources_from);
  plan.config = service::expand(std::move(config));
  const std::vector<std::string> videos = target.files_for(plan.config.sources, flags.resume);
  for (std::size_t index = 0; index < plan.config.sources.size() && !videos.empty(); ++index) {
    plan.videos.emplace(plan.config.sources[index].name, videos[index]);
  }
  check_outputs(flags, plan);
  return plan;
}

void check_earlier_outputs(const config::Flags& flags, const RunPlan& plan, bool appends) {
  for (const sink::SinkOptions& options : plan.config.sinks) {
    if (options.path.empty() || flags.resume) {
      continue;
    }
    if (appends) {
      sink::check_appendable(options);
    } else if (!flags.overwrite) {
      sink::check_replaceable(options);
    }
  }
  // A daemon writes these beside what is there. Someone else's file still shows a slip.
  const auto check = [&](const std::string& path, sink::OutputKind kind, const std::string& role) {
    if (!flags.overwrite && (!appends || sink::author_of(path, kind) == sink::Author::other)) {
      sink::check_replaceable(path, kind, role);
    }
  };
  if (flags.trace) {
    check(*flags.trace, sink::OutputKind::trace, "the trace");
  }
  for (const auto& [source, video] : plan.videos) {
    check(video, sink::OutputKind::video, "the annotated video");
  }
}

}  // namespace saccade::app
