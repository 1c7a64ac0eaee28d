#include <memory>

#include "app/commands.h"
#include "app/run/run.h"
#include "app/run/run_flags.h"

namespace saccade::app {

void add_run_command(CLI::App& parent, Action& chosen) {
  CLI::App& command =
      *parent.add_subcommand("run", "Detect and track objects in files and cameras");
  const auto flags = std::make_shared<config::Flags>();
  add_run_flags(command, *flags);
  command.callback([flags, &chosen] { chosen = [flags] { return run(*flags); }; });
}

}  // namespace saccade::app
