#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "bench/measurement.h"
#include "sink/resume/earlier_output.h"
#include "sink/resume/overwrite_guard.h"

namespace CLI {
class App;
}

namespace saccade::app {

// The flag must outlive the parsing.
void add_overwrite_flag(CLI::App& command, bool& overwrite);

// Adds --json, --report and --overwrite. The paths must outlive the parsing.
void add_report_flags(CLI::App& command, bench::ReportPaths& paths);

// Adds --seconds, whose default is the value that `seconds` has now.
void add_seconds_flag(CLI::App& command, double& seconds, const std::string& description);

// Throws UsageError, naming the flag, for a path that cannot be written. It changes no file.
void check_writable(const std::filesystem::path& path, const std::string& flag);

// Call these two before the work, once the guard knows the inputs. They throw UsageError for a path
// that would overwrite one of those or someone's file, or cannot be written. They change no file.
void guard_result(sink::OverwriteGuard& guard, const std::filesystem::path& path,
                  sink::OutputKind kind, const std::string& flag, bool overwrite);
void guard_reports(sink::OverwriteGuard& guard, const bench::ReportPaths& paths);

// As those, for the value of -o. Gives its path, which is empty for standard output.
std::filesystem::path guard_output_flag(sink::OverwriteGuard& guard,
                                        const std::optional<std::string>& output,
                                        sink::OutputKind kind, bool overwrite);

}  // namespace saccade::app
