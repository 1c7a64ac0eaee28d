#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <string>

#include "config/config.h"

namespace saccade::app {

// The config checks the text, so that a flag and its key take the same values.
inline void add_text_flag(CLI::App& command, const std::string& names, const std::string& type,
                          std::optional<std::string>& target, const std::string& description) {
  const auto store = [&target](const CLI::results_t& values) {
    target = values.back();
    return true;
  };
  command.add_option(names, CLI::callback_t(store), description)->type_name(type);
}

inline void add_set_flag(CLI::App& command, config::Flags& flags) {
  const auto store_assignments = [&flags](const CLI::results_t& values) {
    flags.assignments = values;
    return true;
  };
  command
      .add_option("--set", CLI::callback_t(store_assignments),
                  "Set any config key; may be repeated")
      ->type_name("KEY=VALUE")
      ->take_all();
}

// The flags that `run` and `bench pipeline` share.
inline void add_pipeline_flags(CLI::App& command, config::Flags& flags) {
  const auto store_sources = [&flags](const CLI::results_t& values) {
    flags.sources = values;
    return true;
  };
  // Unless it expects them all, CLI11 would take a name such as "[a,b]" for a list and split it.
  constexpr int more_than_a_command_line_holds = 1 << 24;
  command
      .add_option("SOURCE", CLI::callback_t(store_sources),
                  "Videos, pictures, folders of them, or URLs; - is standard input")
      ->take_all()
      ->expected(more_than_a_command_line_holds, -1)
      ->option_text("...");
  add_text_flag(command, "-c,--config", "FILE", flags.config, "A YAML config; flags beat it");
  add_text_flag(command, "--sources-from", "FILE", flags.sources_from,
                "A list with one source on each line; - is standard input");
  add_text_flag(command, "--model", "NAME|FILE", flags.model, "A catalog model, or an ONNX file");
  add_text_flag(command, "--confidence", "F", flags.confidence, "The lowest score to report");
  add_text_flag(command, "--max-frames", "N", flags.max_frames,
                "Analyse at most this many frames of each source");
  add_text_flag(command, "--device", "auto|cpu|cuda[:N]", flags.device, "Where the model runs");
  add_text_flag(command, "--decoder", "auto|gpu|cpu|both", flags.decoder, "Where video is decoded");
  add_text_flag(command, "--transfer", "pinned|pageable|managed|mapped", flags.transfer,
                "The host memory through which frames reach the GPU");
  add_text_flag(command, "--log-level", "debug|info|warning|error", flags.log_level,
                "The least that is logged");
  add_set_flag(command, flags);
}

}  // namespace saccade::app
