#include <memory>

#include "app/commands.h"
#include "app/pipeline_flags.h"
#include "app/report_flags.h"
#include "base/log.h"
#include "bench/transfer/transfer_bench.h"

namespace saccade::app {
namespace {

struct BenchTransferArguments {
  config::Flags flags;
  double seconds = 10;
  bench::ReportPaths reports;
};

int bench_transfer(const BenchTransferArguments& arguments) {
  const config::Config config = config::load_config(arguments.flags);
  log::set_level(config.log_level);
  sink::OverwriteGuard guard;
  guard_reports(guard, arguments.reports);
  const std::optional<gpu::Device> device = gpu::select_device(config.device);
  bench::publish(device
                     ? bench::measure_transfer(*gpu::open_bus(*device), *device, arguments.seconds)
                     : bench::measure_host_copies(arguments.seconds),
                 arguments.reports);
  return 0;
}

}  // namespace

void add_bench_transfer_command(CLI::App& bench, Action& chosen) {
  CLI::App& command =
      *bench.add_subcommand("transfer", "Measure the bus between the host and the GPU");
  const auto arguments = std::make_shared<BenchTransferArguments>();
  add_text_flag(command, "--device", "auto|cpu|cuda[:N]", arguments->flags.device,
                "The card to measure");
  add_seconds_flag(command, arguments->seconds, "About the longest to measure for");
  add_text_flag(command, "--log-level", "debug|info|warning|error", arguments->flags.log_level,
                "The least that is logged");
  add_report_flags(command, arguments->reports);
  command.callback(
      [&chosen, arguments] { chosen = [arguments] { return bench_transfer(*arguments); }; });
}

}  // namespace saccade::app
