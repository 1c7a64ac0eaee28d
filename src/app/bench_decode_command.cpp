#include <memory>
#include <string>

#include "app/commands.h"
#include "app/inputs.h"
#include "app/pipeline_flags.h"
#include "app/report_flags.h"
#include "base/error.h"
#include "base/log.h"
#include "base/threads/cores.h"
#include "bench/decode/decode_bench.h"

namespace saccade::app {
namespace {

struct BenchDecodeArguments {
  config::Flags flags;
  std::string source;
  bench::DecodeBenchOptions options{.cores = available_cores()};
  bench::ReportPaths reports;
};

int bench_decode(const BenchDecodeArguments& arguments) {
  config::Flags flags = arguments.flags;
  flags.sources = {arguments.source};
  const config::Config config = config::load_config(flags);
  log::set_level(config.log_level);
  const std::vector<pipeline::SourceOptions> sources = list_sources(config);
  sink::OverwriteGuard guard;
  guard_inputs(guard, flags, config, sources);
  guard_reports(guard, arguments.reports);
  const std::optional<gpu::Device> device = gpu::select_device(config.device);
  bench::Report report;
  try {
    report = bench::measure_decoders(sources.front().url, device, arguments.options);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", sources.front().name, error.what()));
  }
  bench::publish(report, arguments.reports);
  return 0;
}

}  // namespace

void add_bench_decode_command(CLI::App& bench, Action& chosen) {
  constexpr int most_streams = 1024;
  CLI::App& command = *bench.add_subcommand("decode", "Time the decoders alone on a video");
  const auto arguments = std::make_shared<BenchDecodeArguments>();
  command.add_option("SOURCE", arguments->source, "A video file")->required();
  add_text_flag(command, "--device", "auto|cpu|cuda[:N]", arguments->flags.device,
                "The card whose NVDEC is timed");
  command.add_option("--streams", arguments->options.streams, "On NVDEC at once; 0 leaves it out")
      ->check(CLI::Range(0, most_streams))
      ->capture_default_str();
  command.add_option("--cores", arguments->options.cores, "Of the CPU; all by default, 0 for none")
      ->check(CLI::Range(0, most_streams));
  add_seconds_flag(command, arguments->options.seconds, "About how long to time each for");
  add_text_flag(command, "--log-level", "debug|info|warning|error", arguments->flags.log_level,
                "The least that is logged");
  add_report_flags(command, arguments->reports);
  command.callback(
      [&chosen, arguments] { chosen = [arguments] { return bench_decode(*arguments); }; });
}

}  // namespace saccade::app
