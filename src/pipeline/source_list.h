#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/options.h"

namespace saccade::pipeline {

// Whether its name ends like a video's or a picture's.
bool has_media_extension(const std::filesystem::path& path);

// The sources in a list with one on each line, or in standard input for "-". Blank lines and those
// that start with # are skipped. Throws UsageError.
std::vector<std::string> read_source_list(const std::filesystem::path& path);

using PathFilter = std::function<bool(const std::filesystem::path&)>;

// Replaces each folder with the media files under it, sorted, leaving out hidden ones and those
// that `skip` picks. Gives every source a unique name with no credentials in it. Throws UsageError
// for a folder that cannot be read or holds no media.
std::vector<SourceOptions> expand_sources(std::span<const SourceOptions> given,
                                          const PathFilter& skip);

}  // namespace saccade::pipeline
