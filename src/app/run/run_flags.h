#pragma once

#include "app/pipeline_flags.h"
#include "app/report_flags.h"

namespace saccade::app {

// The flags that `run` and `check` share.
inline void add_run_flags(CLI::App& command, config::Flags& flags) {
  add_text_flag(command, "-o,--output", "FILE", flags.output,
                "Write records here instead of standard output; a .csv gets a row for each box");
  add_text_flag(command, "--annotate", "FILE|DIR", flags.annotate,
                "Write an MP4 with boxes drawn, one for each source");
  add_text_flag(command, "--fps", "F", flags.fps,
                "Analyse at most this many frames for each second of video");
  add_text_flag(command, "--start", "TIME", flags.start,
                "Analyse each recording from here: seconds or [H:]MM:SS");
  add_text_flag(command, "--end", "TIME", flags.end, "Analyse each recording up to here");
  add_text_flag(command, "--trace", "FILE", flags.trace,
                "Write a timeline of every stage, which Perfetto opens");
  command.add_flag("--resume", flags.resume, "Carry on an earlier run with the files not yet done");
  add_overwrite_flag(command, flags.overwrite);
  add_text_flag(command, "--shard", "I/N", flags.shard,
                "Take only this share of the sources, counting from 0");
  add_text_flag(command, "--log-format", "text|json", flags.log_format, "How logs are written");
  add_pipeline_flags(command, flags);
}

}  // namespace saccade::app
