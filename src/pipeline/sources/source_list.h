#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "pipeline/options.h"

namespace saccade::pipeline {

// A source's name as UTF-8, with no credentials in it.
std::string name_in_records(const std::string& name);

// Whether its name ends like a video's or a picture's.
bool has_media_extension(const std::filesystem::path& path);

// The sources in a list with one on each line, or in standard input for "-". Blank lines and those
// that start with # are skipped. Throws UsageError.
std::vector<std::string> read_source_list(const std::filesystem::path& path);

// Replaces each folder with the media files under it, sorted, and logs one line about the files
// that it skips. A folder that cannot be listed or holds no media stays, to fail as a source; when
// that leaves nothing else to do, it is a UsageError. Gives every source a unique name with no
// credentials in it, and "-" the path of standard input. Throws UsageError too for a source that
// has a recording_problem(), and when standard input cannot be a source.
std::vector<SourceOptions> expand_sources(std::span<const SourceOptions> given);

}  // namespace saccade::pipeline
