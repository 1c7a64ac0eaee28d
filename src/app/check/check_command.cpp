#include <memory>

#include "app/check/check.h"
#include "app/commands.h"
#include "app/inputs.h"
#include "app/run/run_flags.h"
#include "base/error.h"
#include "server/api/added_sources.h"
#include "service/resuming.h"
#include "service/service.h"

namespace saccade::app {
namespace {

using Kind = Finding::Kind;

// With a config that cannot be read, the machine is still worth a look.
void check_machine_alone(const config::Flags& flags, CheckReport& report) {
  config::Config config;
  config.device = gpu::parse_device_choice(flags.device.value_or("")).value_or(config.device);
  check_devices(config, report);
  report.warn("the rest",
              "the model, the outputs and the sources are checked once the config is right");
}

// Where `run` would refuse, as much of the plan as can be had.
RunPlan make_plan(const config::Flags& flags, const config::Config& config, CheckReport& report) {
  RunPlan plan{.config = config, .serves_http = config.http.mode == config::HttpOptions::Mode::on};
  if (config.sources.empty() && !plan.serves_http) {
    report.warn("sources", "there are none; name a camera's URL or a video, or a config with -c");
  } else if (!report.attempt(Kind::refusal, "run", [&] { plan = plan_run(flags, config); })) {
    try {
      plan.config = service::expand(config);
    } catch (const UsageError&) {
      plan.config.sources.clear();
    }
  }
  return plan;
}

// Those that the API added in earlier runs.
void add_stored_sources(const config::Flags& flags, RunPlan& plan, CheckReport& report) {
  server::SourceStore store(config::find_state_folder(plan.config, flags), plan.config.shard.index);
  std::error_code unknown;
  if (!std::filesystem::exists(store.path(), unknown) ||
      !report.attempt(Kind::failure, "stored sources", [&] { store.read(); })) {
    return;
  }
  server::AddedSources added(std::move(store));
  added.configure(std::make_shared<const config::Config>(plan.config), [](const auto&) {});
  const server::AddedSources::Snapshot snapshot = added.snapshot();
  for (const server::AddedSources::Entry& entry : snapshot.entries) {
    if (entry->options) {
      plan.config.sources.push_back(*entry->options);
    } else {
      report.warn("stored source " + entry->name, "it will not run: " + entry->refusal);
    }
  }
}

int check(const config::Flags& flags) {
  CheckReport report;
  config::Config config;
  if (!report.attempt(Kind::refusal, "config", [&] { config = config::load_config(flags); })) {
    check_machine_alone(flags, report);
    return report.finish();
  }
  log::set_level(config.log_level);
  log::set_format(config.log_format);
  report.fine("config", flags.config.value_or("no file, so the defaults and the flags"));
  RunPlan plan = make_plan(flags, config, report);
  const bool appends = plan.appends();
  const std::size_t own_sources = plan.config.sources.size();
  if (plan.serves_http || plan.has_cameras) {
    add_stored_sources(flags, plan, report);
    for (const std::string& name : apply_saved_rules(flags, plan.config)) {
      report.fine("rules of " + name, "those saved from the page run in place of its own");
    }
  }
  CheckedDevices devices = check_devices(config, report);
  const CheckedModels models = check_model(config, plan.config.sources, report);
  check_outputs(flags, plan, report);
  report.attempt(Kind::refusal, "output", [&] {
    check_earlier_outputs(flags, plan, appends || plan.config.sources.size() > own_sources);
    if (flags.resume) {
      service::check_resume(plan.config);
    }
  });
  if (plan.serves_http) {
    check_http(config.http, report);
  }
  pipeline::PictureSizes sizes =
      check_sources(plan.config.sources, devices.decoding, models, report);
  check_memory(plan.config, devices, models, std::move(sizes), report);
  return report.finish();
}

}  // namespace

void add_check_command(CLI::App& parent, Action& chosen) {
  CLI::App& command =
      *parent.add_subcommand("check", "Say what would keep `run` from working, and change nothing");
  const auto flags = std::make_shared<config::Flags>();
  add_run_flags(command, *flags);
  command.callback([flags, &chosen] { chosen = [flags] { return check(*flags); }; });
}

}  // namespace saccade::app
