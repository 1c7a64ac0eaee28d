#include <memory>

#include "app/commands.h"
#include "app/inputs.h"
#include "app/interrupt.h"
#include "app/pipeline_flags.h"
#include "app/report_flags.h"
#include "bench/ladder/pipeline_bench.h"
#include "model/model.h"

namespace saccade::app {
namespace {

struct Arguments {
  config::Flags flags;
  bench::PipelineBenchOptions options;
  bench::ReportPaths paths;
};

int bench_pipeline(const Arguments& arguments) {
  const config::Config config = config::load_config(arguments.flags);
  log::set_level(config.log_level);
  std::vector<pipeline::SourceOptions> sources;
  if (!config.sources.empty() || arguments.flags.sources_from) {
    sources = list_sources(config);
  }
  sink::OverwriteGuard guard;
  guard_inputs(guard, arguments.flags, config, sources);
  guard_reports(guard, arguments.paths);

  bench::PipelineBenchOptions options = arguments.options;
  options.configured = config.pipeline;
  options.tracker = config.tracker;
  const std::optional<gpu::Device> device = gpu::select_device(config.device);
  const model::Model detector = model::load_detector(config.model);
  defer_first_interrupt();
  const bench::PipelineOutcome outcome =
      bench::measure_pipeline(sources, detector, device, options);
  bench::publish(outcome.report, arguments.paths);
  return outcome.sound ? 0 : 1;
}

void add_ladder_flags(CLI::App& command, bench::PipelineBenchOptions& options) {
  command.add_option("--steps", options.steps, "Take only these steps, separated by commas")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember(bench::step_keys()));
  const auto store_seconds = [&options](const double& seconds) {
    if (!(seconds >= 0.01 && seconds <= 3600)) {
      throw CLI::ValidationError("--seconds", "expected a number from 0.01 to 3600");
    }
    options.seconds = seconds;
  };
  command.add_option_function<double>("--seconds", store_seconds, "Of each repeat; 1 by default");
  command.add_option("--repeats", options.repeats, "Timed repeats of each step, after its warm-up")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  command.add_option("--copies", options.copies, "Run each source this many times side by side")
      ->check(CLI::Range(1, 10'000));
  command.add_flag("--predecoded", options.predecoded,
                   "Decode frames in advance, so that the bus is what is measured");
  command.add_flag("--fetch", options.fetch_frames,
                   "Also bring every frame back from the GPU, as a viewer would need");
}

}  // namespace

void add_bench_pipeline_command(CLI::App& bench, Action& chosen) {
  CLI::App& command = *bench.add_subcommand(
      "pipeline", "Show where the time goes, from an OpenCV loop up to your configuration");
  const auto arguments = std::make_shared<Arguments>();
  add_pipeline_flags(command, arguments->flags);
  add_ladder_flags(command, arguments->options);
  add_report_flags(command, arguments->paths);
  command.callback(
      [arguments, &chosen] { chosen = [arguments] { return bench_pipeline(*arguments); }; });
}

}  // namespace saccade::app
