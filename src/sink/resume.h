#pragma once

#include <set>
#include <span>
#include <string>

#include "sink/options.h"

namespace saccade::sink {

// For --resume: the names of the sources that an earlier run finished. Leaves the sinks' files with
// those sources' records alone. Throws UsageError when these sinks cannot be resumed, or were
// written with another model.
std::set<std::string> prepare_resume(std::span<const SinkOptions> sinks,
                                     const std::string& model_sha256);

}  // namespace saccade::sink
