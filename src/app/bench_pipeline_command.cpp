#include <memory>

#include "app/commands.h"
#include "app/inputs.h"
#include "app/pipeline_flags.h"
#include "bench/pipeline_bench.h"

namespace saccade::app {
namespace {

struct Arguments {
  config::Flags flags;
  int copies = 1;
  int repeats = 3;
  std::optional<std::string> json;
};

int bench_pipeline(const Arguments& arguments) {
  const config::Config config = config::load_config(arguments.flags);
  log::set_level(config.log_level);
  const std::vector<pipeline::SourceOptions> once =
      list_sources(config, [](const std::filesystem::path&) { return false; });
  sink::OverwriteGuard guard;
  guard_inputs(guard, arguments.flags, config, once);
  guard_text_output(guard, arguments.json.value_or(""), "the report");

  const std::vector<pipeline::SourceOptions> sources = bench::copy_sources(once, arguments.copies);
  const pipeline::Resources resources =
      pipeline::load_resources(config.model, config.device, config.pipeline, sources.size());
  bench::Report report = bench::measure_pipeline(sources, resources, arguments.repeats);
  if (resources.device) {
    report.conditions.emplace_back("graph", config.pipeline.graph ? "true" : "false");
  }
  bench::publish(report, arguments.json.value_or(""));
  return 0;
}

}  // namespace

void add_bench_pipeline_command(CLI::App& bench, Action& chosen) {
  CLI::App& command =
      *bench.add_subcommand("pipeline", "Time decoding, detection and writing together");
  const auto arguments = std::make_shared<Arguments>();
  add_pipeline_flags(command, arguments->flags);
  command.add_option("--copies", arguments->copies, "Run each source this many times side by side")
      ->check(CLI::Range(1, 10'000));
  command.add_option("--repeats", arguments->repeats, "Timed runs, after the warm-up")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  add_text_flag(command, "--json", "FILE", arguments->json, "Also write the report as JSON");
  command.callback(
      [arguments, &chosen] { chosen = [arguments] { return bench_pipeline(*arguments); }; });
}

}  // namespace saccade::app
