#pragma once

#include <filesystem>

#include "base/timing/recorder.h"

namespace saccade::app {

// Writes the file of `--trace`, and gives whether all went well. A fault is logged.
bool write_trace_file(const std::filesystem::path& path, const Timeline& timeline);

}  // namespace saccade::app
