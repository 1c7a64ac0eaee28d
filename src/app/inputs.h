#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "config/config.h"
#include "pipeline/sources/source_list.h"
#include "sink/resume/earlier_output.h"
#include "sink/resume/overwrite_guard.h"

namespace saccade::app {

// Throws UsageError when the config has no source.
void require_sources(const config::Config& config);

// For a benchmark: the config's sources, which must be files, with folders expanded.
std::vector<pipeline::SourceOptions> list_sources(const config::Config& config);

// Puts the rules saved from the page in place as a daemon would, so rules that have been edited in
// the file beat them. Gives the names of the sources that now have saved ones.
std::vector<std::string> apply_saved_rules(const config::Flags& flags, config::Config& config);

// Names every file that the command reads, and those that its playlists name.
void guard_inputs(sink::OverwriteGuard& guard, const config::Flags& flags,
                  const config::Config& config, std::span<const pipeline::SourceOptions> sources);

// Also refuses a name that promises another format, as that of a video out of place does.
void guard_text_output(sink::OverwriteGuard& guard, const std::filesystem::path& path,
                       sink::OutputKind kind, const std::string& role);

}  // namespace saccade::app
