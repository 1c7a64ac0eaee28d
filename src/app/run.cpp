#include "app/run.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "app/interrupt.h"
#include "app/reloader.h"
#include "app/run_plan.h"
#include "app/run_trace.h"
#include "app/serving.h"
#include "app/summary.h"
#include "app/supervision.h"
#include "base/error.h"
#include "base/log_output.h"
#include "base/text.h"
#include "pipeline/annotation_target.h"
#include "server/server.h"
#include "service/service.h"
#include "sink/annotation_sink.h"
#include "sink/trace.h"

namespace saccade::app {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<sink::Sink> make_annotation_sink(const RunPlan& plan,
                                                 const pipeline::Resources& resources) {
  const fs::path folder = fs::path(plan.videos.begin()->second).parent_path();
  std::error_code fault;
  if (!folder.empty() && !fs::create_directories(folder, fault) && fault) {
    throw Error(fmt::format("{}: cannot make the folder: {}", folder.string(), fault.message()));
  }
  pipeline::AnnotationTarget(plan.config.annotate).remember(plan.videos);
  const auto make = [&plan, model = resources.model, transfer = resources.options.transfer,
                     recorder = resources.recorder](const sink::Source& source) {
    return video::make_annotator({plan.videos.at(source.name), model->labels, source.frame_rate,
                                  source.device, transfer, recorder});
  };
  return std::make_unique<sink::AnnotationSink>(make, plan.videos.size());
}

// Records that scroll up the same terminal would tear the bar.
bool shows_progress(const config::Config& config) {
  const bool prints_records = std::ranges::any_of(config.sinks, [](const sink::SinkOptions& sink) {
    return sink.type == sink::SinkOptions::Type::standard_output;
  });
  return log::on_terminal() && !(prints_records && isatty(STDOUT_FILENO) != 0);
}

void set_up_log(const config::Config& config) {
  log::set_level(config.log_level);
  log::set_format(config.log_format);
}

void reload(const config::Flags& flags, service::Service& service, Serving& serving) {
  const std::shared_ptr<const config::Config> before = service.config();
  config::Config config = config::load_config(flags);
  if (config.annotate != before->annotate || config.state_folder != before->state_folder) {
    throw UsageError("`annotate` and `state_folder` can only change with a restart");
  }
  // The videos are those of the sources at the start.
  config.annotate.clear();
  RunPlan plan = plan_run(flags, std::move(config));
  plan.config.annotate = before->annotate;
  serving.reload(plan, service);
  set_up_log(plan.config);
}

service::ServiceOptions service_options(const config::Flags& flags, const RunPlan& plan,
                                        server::Server* server) {
  const bool waits_for_sources =
      plan.config.sources.empty() && (plan.has_cameras || plan.serves_http);
  const auto before_outputs = [&](const pipeline::Resources& resources, sink::Outputs& outputs) {
    // Only now, so that a bad command or model, or an early Ctrl-C, leaves existing outputs alone.
    defer_first_interrupt();
    if (!plan.videos.empty()) {
      outputs.add([&] { return make_annotation_sink(plan, resources); });
      if (outputs.failures() > 0) {
        outputs.fail_files("annotated videos cannot be written");
      }
    }
  };
  return {.config = plan.config,
          .state_folder = config::find_state_folder(plan.config, flags),
          .sinks = server != nullptr ? server->sinks() : std::vector<std::shared_ptr<sink::Sink>>(),
          .recorder = std::make_shared<Recorder>(flags.trace ? sink::trace_span_limit : 0),
          .keep_running = waits_for_sources,
          .expects_cameras = server != nullptr && server->has_added_sources(),
          .resume = flags.resume,
          .before_outputs = before_outputs};
}

}  // namespace

int run(const config::Flags& flags) {
  // So that an error in the config is JSON too.
  if (lower_case(flags.log_format.value_or("")) == "json") {
    log::set_format(log::Format::json);
  }
  std::optional<std::string> config_text = text_of_config(flags.config);
  config::Config loaded = config::load_config(flags);
  set_up_log(loaded);
  const RunPlan plan = plan_run(flags, std::move(loaded));
  const bool is_daemon = plan.has_cameras || plan.serves_http;
  if (is_daemon || config_text) {
    catch_hangups();
  }
  Serving serving(plan, config::find_state_folder(plan.config, flags));
  service::Service service(service_options(flags, plan, serving.first_server()));
  std::optional<TraceFile> trace;
  if (flags.trace) {
    trace.emplace(*flags.trace);
  }

  // A video or a trace that is cut short is of no use, so those take the time that they need.
  Supervisor supervisor(service, {.shows_progress = shows_progress(plan.config),
                                  .stops_on_time = is_daemon && plan.videos.empty() && !trace});
  std::optional<Serving::Attachment> attachment(std::in_place, serving, service);
  Reloader reloader({flags.config, std::move(config_text), [&] { return service.config()->watch; },
                     [&] { reload(flags, service, serving); }});
  supervisor.wait_for_reason_to_stop();
  const bool still_reloading = reloader.stop();
  supervisor.stop_and_drain();
  attachment.reset();

  const pipeline::Statistics statistics = service.status().statistics;
  const bool succeeded = service.finish() && !supervisor.met_fault();
  const std::shared_ptr<const pipeline::Resources> resources = service.resources();
  const bool trace_failed = trace && !trace->write(resources->recorder->timeline());
  log_summary(statistics, service, flags.resume);
  const int status = succeeded && !trace_failed ? 0 : 1;
  // Everything is written. The driver takes seconds to destroy hundreds of decoders one by one, a
  // failed card may never answer, and a model that is being compiled is no longer wanted.
  if ((is_daemon && resources->device) || supervisor.met_fault() || still_reloading) {
    log::drain();
    std::_Exit(status);
  }
  return status;
}

}  // namespace saccade::app
