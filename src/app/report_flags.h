#pragma once

#include <filesystem>
#include <string>

#include "bench/measurement.h"
#include "sink/overwrite_guard.h"

namespace CLI {
class App;
}

namespace saccade::app {

// Adds --json and --report. The paths must outlive the parsing.
void add_report_flags(CLI::App& command, bench::ReportPaths& paths);

// Adds --seconds, whose default is the value that `seconds` has now.
void add_seconds_flag(CLI::App& command, double& seconds, const std::string& description);

// Throws UsageError, naming the flag, for a path that cannot be written. It changes no file.
void check_writable(const std::filesystem::path& path, const std::string& flag);

// Call it before measuring, once the guard knows the inputs. Throws UsageError for a path that
// would overwrite one of them or cannot be written. It changes no file.
void guard_reports(sink::OverwriteGuard& guard, const bench::ReportPaths& paths);

}  // namespace saccade::app
