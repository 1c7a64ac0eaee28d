#include <memory>

#include "app/commands.h"
#include "app/pipeline_flags.h"
#include "app/run.h"

namespace saccade::app {

void add_run_command(CLI::App& parent, Action& chosen) {
  CLI::App& command =
      *parent.add_subcommand("run", "Detect and track objects in files and cameras");
  const auto flags = std::make_shared<config::Flags>();
  add_text_flag(command, "-o,--output", "FILE", flags->output,
                "Write records here instead of standard output; a .csv gets a row for each box");
  add_text_flag(command, "--annotate", "FILE|DIR", flags->annotate,
                "Write an MP4 with boxes drawn, one for each source");
  add_text_flag(command, "--fps", "F", flags->fps,
                "Analyse at most this many frames for each second of video");
  add_text_flag(command, "--trace", "FILE", flags->trace,
                "Write a timeline of every stage, which Perfetto opens");
  command.add_flag("--resume", flags->resume,
                   "Carry on an earlier run with the files not yet done");
  add_text_flag(command, "--shard", "I/N", flags->shard,
                "Take only this share of the sources, counting from 0");
  add_text_flag(command, "--log-format", "text|json", flags->log_format, "How logs are written");
  add_pipeline_flags(command, *flags);
  command.callback([flags, &chosen] { chosen = [flags] { return run(*flags); }; });
}

}  // namespace saccade::app
