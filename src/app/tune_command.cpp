#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>

#include "app/commands.h"
#include "app/inputs.h"
#include "app/interrupt.h"
#include "app/pipeline_flags.h"
#include "app/report_flags.h"
#include "base/log_output.h"
#include "base/text.h"
#include "bench/tune/tune_report.h"

namespace saccade::app {
namespace {

struct Arguments {
  config::Flags flags;
  bench::tune::Options options;
  bench::ReportPaths reports;
};

// What the command line sets is not searched.
bench::tune::Held held_by(const config::Flags& flags) {
  const auto assigned = [&](std::string_view key) {
    return std::ranges::any_of(flags.assignments, [&](const std::string& assignment) {
      return lower_case(trim(assignment.substr(0, assignment.find('=')))) == key;
    });
  };
  return {.batch = assigned("pipeline.batch"),
          .lanes = assigned("pipeline.lanes"),
          .decoder = flags.decoder || assigned("pipeline.decoder"),
          .transfer = flags.transfer || assigned("pipeline.transfer")};
}

// The search is for one network: that of the most sources, with those sources alone.
void keep_commonest_network(config::Config& config, std::vector<pipeline::SourceOptions>& sources) {
  std::map<pipeline::SourceModel, std::size_t> counts;
  const auto network_of = [&](const pipeline::SourceOptions& source) {
    const model::ModelOptions own = pipeline::resolve(source.model, config.model);
    return pipeline::SourceModel{.name = own.name,
                                 .path = own.path,
                                 .size = own.size,
                                 .preprocessing = own.preprocessing,
                                 .precision = own.precision};
  };
  for (const pipeline::SourceOptions& source : sources) {
    ++counts[network_of(source)];
  }
  const auto commonest =
      std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  const std::size_t all = sources.size();
  std::erase_if(sources,
                [&](const auto& source) { return network_of(source) != commonest->first; });
  config.model = pipeline::resolve(sources.front().model, config.model);
  if (counts.size() > 1) {
    log::warning("the sources use {} networks; tuning for that of {}, which {} of {} use",
                 counts.size(), sources.front().name, sources.size(), all);
  }
}

int tune(const Arguments& arguments) {
  config::Config config = config::load_config(arguments.flags);
  log::set_level(config.log_level);
  std::vector<pipeline::SourceOptions> sources = list_sources(config);
  sink::OverwriteGuard guard;
  guard_inputs(guard, arguments.flags, config, sources);
  guard_reports(guard, arguments.reports);
  keep_commonest_network(config, sources);

  bench::tune::Options options = arguments.options;
  options.held = held_by(arguments.flags);
  const bench::tune::Tuning tuning =
      bench::tune::find_settings(config, sources, options, defer_first_interrupt);
  const bench::Report report = bench::tune::to_report(tuning);
  if (log::enabled(log::Level::info)) {
    log::print("\n" + bench::to_table(report) + "\n");
  }
  bench::publish(report, arguments.reports, bench::tune::to_yaml(tuning));
  if (!bench::tune::meets_limit(tuning)) {
    log::error("no setting meets --latency-ms {:g}; raise it, or use a smaller model",
               options.latency_ms);
    return 1;
  }
  return 0;
}

// CLI::Range would let "nan" through.
CLI::Validator between(double least, double most) {
  const auto check = [=](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    return value >= least && value <= most
               ? std::string()
               : fmt::format("expected a number from {:g} to {:g}, got {}", least, most, text);
  };
  return {check, ""};
}

}  // namespace

void add_tune_command(CLI::App& parent, Action& chosen) {
  CLI::App& command =
      *parent.add_subcommand("tune", "Find the settings that suit this machine, model and video");
  const auto arguments = std::make_shared<Arguments>();
  bench::tune::Options& options = arguments->options;
  add_pipeline_flags(command, arguments->flags);
  command.remove_option(command.get_option("--max-frames"));
  add_text_flag(command, "--fps", "F", arguments->flags.fps,
                "Analyse at most this many frames for each second of video");
  command
      .add_option("--latency-ms", options.latency_ms,
                  "Tune for the most cameras whose p99 latency stays within this")
      ->check(between(0.001, 600'000));
  command.add_option("--seconds", options.seconds, "The time for the whole search")
      ->check(between(0.1, 86'400))
      ->capture_default_str();
  command
      .add_option("--trial-seconds", options.trial_seconds,
                  "The time for each trial; fitted to --seconds unless set")
      ->check(between(0.001, 600));
  command.add_flag("--exhaustive", options.exhaustive,
                   "Then measure every setting, and compare the pick with the best");
  add_report_flags(command, arguments->reports);
  command.callback([arguments, &chosen] { chosen = [arguments] { return tune(*arguments); }; });
}

}  // namespace saccade::app
