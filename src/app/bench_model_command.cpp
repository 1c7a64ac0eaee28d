#include <memory>
#include <string>
#include <vector>

#include "app/commands.h"
#include "app/inputs.h"
#include "app/pipeline_flags.h"
#include "app/precision_flag.h"
#include "app/report_flags.h"
#include "base/log.h"
#include "bench/model/model_bench.h"
#include "config/config.h"
#include "engine/engine.h"
#include "model/any_network.h"
#include "sink/resume/overwrite_guard.h"

namespace saccade::app {
namespace {

struct BenchModelArguments {
  config::Flags flags;
  std::vector<int> batch_sizes;
  double seconds = 1.5;
  Precision precision = Precision::fp16;
  bool layers = false;
  bench::ReportPaths reports;
};

int bench_model(const BenchModelArguments& arguments) {
  config::Config config = config::load_config(arguments.flags);
  config.model.precision = arguments.precision;
  log::set_level(config.log_level);
  sink::OverwriteGuard guard;
  guard_inputs(guard, arguments.flags, config, {});
  guard_reports(guard, arguments.reports);
  const std::optional<gpu::Device> device = gpu::select_device(config.device);
  const model::Model network = model::load_any_network(config.model);
  bench::publish(bench::measure_model(network, device, arguments.batch_sizes, arguments.seconds,
                                      arguments.layers),
                 arguments.reports);
  return 0;
}

}  // namespace

void add_bench_model_command(CLI::App& bench, Action& chosen) {
  CLI::App* command = bench.add_subcommand("model", "Time a network alone");
  const auto arguments = std::make_shared<BenchModelArguments>();
  command->add_option("--model", arguments->flags.model, "A name from the catalog, or an ONNX file")
      ->type_name("NAME|FILE");
  command->add_option("--device", arguments->flags.device, "auto, cpu, cuda or cuda:N");
  command->add_option("--batch", arguments->batch_sizes, "Sizes; 1 on the CPU, 1 8 32 on a GPU")
      ->check(CLI::Range(1, engine::max_batch));
  add_precision_flag(*command, arguments->precision);
  command->add_flag("--layers", arguments->layers, "Also time each layer against its floor");
  add_seconds_flag(*command, arguments->seconds, "About how long to time each batch size for");
  add_text_flag(*command, "--log-level", "debug|info|warning|error", arguments->flags.log_level,
                "The least that is logged");
  add_report_flags(*command, arguments->reports);
  command->callback(
      [&chosen, arguments] { chosen = [arguments] { return bench_model(*arguments); }; });
}

}  // namespace saccade::app
