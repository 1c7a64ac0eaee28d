#pragma once

#include <span>
#include <string>

#include "pipeline/pipeline.h"

namespace saccade::bench {

// Throws Error, naming a source that is not a file, or one of the first few that cannot be opened.
// Otherwise every step would build its engine only to fail in the same way, or wait on a pipe.
void check_readable(std::span<const pipeline::SourceOptions> sources);

// Whether the file is one picture, whose frame rate is only FFmpeg's default. Throws Error.
bool is_still(const std::string& path);

}  // namespace saccade::bench
