#include "app/run/run.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "app/interrupt.h"
#include "app/run/core_keeper.h"
#include "app/run/reloader.h"
#include "app/run/run_plan.h"
#include "app/run/run_trace.h"
#include "app/run/serving.h"
#include "app/run/summary.h"
#include "app/run/supervision.h"
#include "base/error.h"
#include "base/log_output.h"
#include "base/storage/state_folder.h"
#include "base/text.h"
#include "base/threads/cores.h"
#include "base/timing/phase.h"
#include "pipeline/annotation_target.h"
#include "server/server.h"
#include "service/service.h"
#include "sink/annotate/annotation_sink.h"
#include "sink/records/output_file.h"
#include "sink/records/stamped_files.h"
#include "sink/trace.h"

namespace saccade::app {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<sink::Sink> make_annotation_sink(const RunPlan& plan,
                                                 const pipeline::Resources& resources,
                                                 bool daemon) {
  const fs::path folder = fs::path(plan.videos.begin()->second).parent_path();
  std::error_code fault;
  if (!folder.empty() && !fs::create_directories(folder, fault) && fault) {
    throw Error(fmt::format("{}: cannot make the folder: {}", folder.string(), fault.message()));
  }
  pipeline::AnnotationTarget(plan.config.annotate).remember(plan.videos);
  const int cores = std::max(available_cores() / static_cast<int>(plan.videos.size()), 1);
  const auto make = [&plan, daemon, cores, transfer = resources.options.transfer,
                     recorder = resources.recorder](const result::Source& source, bool restarted) {
    const fs::path named = plan.videos.at(source.name);
    std::error_code absent;
    // A restarted source's earlier video may have yet to appear.
    const fs::path path = restarted && !fs::is_other(named, absent) ? sink::next_stamped_file(named)
                          : daemon                                  ? sink::unused_file(named)
                                                                    : named;
    if (path != named) {
      log::info("{}: annotating to {}, and leaving the earlier video", source.name, path.string());
    }
    return video::make_annotator({path, source.frame_rate, source.device, transfer, recorder,
                                  daemon || source.when_full == WhenFull::drop, cores});
  };
  const auto names = std::views::keys(plan.videos);
  return std::make_unique<sink::AnnotationSink>(make, std::set(names.begin(), names.end()));
}

// Whether all went well.
bool save_trace(const fs::path& path, const service::Service& service, bool daemon) {
  const pipeline::WrittenCounts delivered = service.status().statistics.delivered;
  if (!daemon && delivered.frames == 0 && delivered.done == 0 && sink::has_content(path)) {
    log::warning("{} is left as it was, since no source has opened", path.string());
    return true;
  }
  return write_trace_file(daemon ? sink::unused_file(path) : path,
                          service.resources()->recorder->timeline());
}

// Records that scroll up the same terminal would tear the bar.
bool shows_progress(const config::Config& config) {
  const bool prints_records = std::ranges::any_of(
      config.sinks, [](const sink::SinkOptions& sink) { return sink.is_standard_output(); });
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
                                        server::Server* server, bool daemon) {
  const fs::path state_folder = config::find_state_folder(plan.config, flags);
  const auto before_outputs = [&flags, &plan, daemon, state_folder](
                                  const pipeline::Resources& resources, sink::Outputs& outputs) {
    check_earlier_outputs(flags, plan, daemon);
    // Only now, so that a bad command or model, or an early Ctrl-C, leaves existing outputs alone.
    defer_first_interrupt();
    make_state_folder_if_it_holds(state_folder, plan.config.annotate);
    make_state_folder_if_it_holds(state_folder, flags.trace.value_or(""));
    if (!plan.videos.empty()) {
      outputs.add([&] { return make_annotation_sink(plan, resources, daemon); });
      if (outputs.failures() > 0) {
        outputs.fail_files("annotated videos cannot be written");
      }
    }
  };
  return {.config = plan.config,
          .state_folder = state_folder,
          .sinks = server != nullptr ? server->sinks() : std::vector<std::shared_ptr<sink::Sink>>(),
          .recorder = std::make_shared<Recorder>(flags.trace ? sink::trace_span_limit : 0),
          .keep_running = plan.waits_for_sources(),
          .expects_cameras = server != nullptr && server->has_added_sources(),
          .resume = flags.resume,
          .before_outputs = before_outputs,
          .saved_rules = server != nullptr ? server->saved_rules() : service::SavedRulesByName()};
}

[[noreturn]] void exit_at_once(int status) {
  log_phase("exiting");
  log::drain();
  std::_Exit(status);
}

// NVIDIA's profilers save their results in exit handlers.
bool is_profiled() {
  return std::getenv("CUDA_INJECTION64_PATH") != nullptr;
}

struct Outcome {
  int status = 0;
  std::shared_ptr<const pipeline::Resources> resources;  // It keeps the engines and decoders alive.
};

Outcome run_to_end(const config::Flags& flags) {
  // So that an error in the config is JSON too.
  if (lower_case(flags.log_format.value_or("")) == "json") {
    log::set_format(log::Format::json);
  }
  std::optional<std::string> config_text = text_of_config(flags.config);
  config::Config loaded = config::load_config(flags);
  set_up_log(loaded);
  const RunPlan plan = plan_run(flags, std::move(loaded));
  log_phase("the config is read and the sources are listed");
  const bool is_daemon = plan.has_cameras || plan.serves_http;
  if (is_daemon || config_text) {
    catch_hangups();
  }
  Serving serving(plan, config::find_state_folder(plan.config, flags));
  server::Server* const server = serving.first_server();
  const bool appends = plan.appends() || (server != nullptr && server->has_added_sources());
  service::Service service(service_options(flags, plan, server, appends));
  const std::jthread core_keeper =
      is_daemon && service.resources()->device ? keep_off_interrupt_cores() : std::jthread();

  // A video or a trace that is cut short is of no use, so those take the time that they need.
  Supervisor supervisor(service,
                        {.shows_progress = shows_progress(plan.config),
                         .stops_on_time = is_daemon && plan.videos.empty() && !flags.trace});
  std::optional<Serving::Attachment> attachment(std::in_place, serving, service);
  Reloader reloader({flags.config, std::move(config_text), [&] { return service.config()->watch; },
                     [&] { reload(flags, service, serving); }});
  supervisor.wait_for_reason_to_stop();
  const bool still_reloading = reloader.stop();
  supervisor.stop_and_drain();
  attachment.reset();
  log_phase("the sources have ended");

  const pipeline::Statistics statistics = service.status().statistics;
  const bool succeeded = service.finish() && !supervisor.met_fault();
  const std::shared_ptr<const pipeline::Resources> resources = service.resources();
  const bool trace_failed = flags.trace && !save_trace(*flags.trace, service, appends);
  log_summary(statistics, service, flags.resume);
  const int status = succeeded && !trace_failed ? 0 : 1;
  // Everything is written. The driver takes seconds to destroy hundreds of decoders one by one, a
  // failed card may never answer, and a model that is being compiled is no longer wanted.
  if ((is_daemon && resources->device) || supervisor.met_fault() || still_reloading) {
    exit_at_once(status);
  }
  return {status, resources};
}

}  // namespace

int run(const config::Flags& flags) {
  const Outcome outcome = run_to_end(flags);
  // Every sink is gone by now, and the driver frees the rest sooner than we could.
  if (outcome.resources->device && !is_profiled()) {
    exit_at_once(outcome.status);
  }
  return outcome.status;
}

}  // namespace saccade::app
