#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <exception>
#include <string>

#include "app/commands.h"
#include "app/interrupt.h"
#include "base/error.h"
#include "base/log.h"
#include "base/log_output.h"
#include "base/secrets/passwords.h"
#include "base/text.h"
#include "config/document.h"
#include "saccade/version.h"

namespace saccade::app {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

void prepare_process() {
  end_at_interrupt();
  // A closed pipe or a file size limit must be a write error that can be reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // A closed standard stream's number would go to the next file opened, and our output with it.
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) {
      open("/dev/null", O_RDONLY);
    }
  }
  // The usual soft limit of 1,024 protects select(), and a few hundred cameras use it up.
  if (rlimit descriptors{}; getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
  }
#ifdef M_ARENA_MAX
  // By default each thread gets an arena, and each arena keeps the most that it ever held.
  mallopt(M_ARENA_MAX, 4);
#endif
  log::start_queue();
}

CLI::App& add_group(CLI::App& parent, const std::string& name, const std::string& description) {
  return *parent.add_subcommand(name, description)->require_subcommand(1);
}

std::string shown_argument(const std::string& argument) {
  if (argument.starts_with("--")) {
    return config::first_word(argument);
  }
  return argument.starts_with('-') ? argument.substr(0, 2) : without_password(argument);
}

// CLI11 would only say that a subcommand is required, even when one was misspelt.
std::string explain(const CLI::App& program, const CLI::ParseError& error) {
  const CLI::App* command = &program;
  std::string words = "saccade";
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
    words += " " + command->get_name();
  }
  std::vector<std::string> names;
  for (const CLI::App* child : command->get_subcommands({})) {
    names.push_back(child->get_name());
  }
  std::string cause = error.what();
  // What follows an unknown flag may be its value, and a password.
  if (const std::vector<std::string> extra = command->remaining();
      dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr && !extra.empty()) {
    cause = "unexpected argument " + shown_argument(extra.front());
  }
  if (!names.empty()) {
    const std::vector<std::string> unknown = command->remaining();
    cause = "expected one of the commands " + join(names, ", ");
    cause += unknown.empty() ? "" : ", got " + shown_argument(unknown.front());
  }
  return cause + "; see `" + words + " --help`";
}

int run_program(int count, char** arguments) {
  CLI::App program("Turns video into detections, at the speed of the GPU's decoders.", "saccade");
  program.set_version_flag("--version", "saccade " + std::string(version()));
  program.require_subcommand(1);

  Action chosen;
  add_run_command(program, chosen);
  add_check_command(program, chosen);
  add_replay_command(program, chosen);
  add_dataset_commands(program, chosen);
  add_track_command(program, chosen);
  CLI::App& model = add_group(program, "model", "List, fetch and inspect models");
  add_catalog_commands(model, chosen);
  add_eval_command(model, chosen);
  CLI::App& bench = add_group(program, "bench", "Measure speed on this machine");
  add_bench_transfer_command(bench, chosen);
  add_bench_decode_command(bench, chosen);
  add_bench_model_command(bench, chosen);
  add_bench_pipeline_command(bench, chosen);
  add_tune_command(program, chosen);

  try {
    program.parse(count, arguments);
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(explain(program, error));
  }
  return chosen();
}

int report(const std::exception& error, int status) {
  log::set_status_line("");
  for (const std::string& line : split_lines(error.what())) {
    log::write(log::Level::error, line);
  }
  return status;
}

}  // namespace
}  // namespace saccade::app

int main(int count, char** arguments) {
  using namespace saccade::app;
  prepare_process();
  try {
    return run_program(count, arguments);
  } catch (const saccade::UsageError& error) {
    return report(error, usage_status);
  } catch (const std::exception& error) {
    return report(error, failure_status);
  }
}
