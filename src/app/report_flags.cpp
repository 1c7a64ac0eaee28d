#include "app/report_flags.h"

#include <fmt/core.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <cerrno>
#include <charconv>

#include "app/inputs.h"
#include "base/error.h"
#include "base/files.h"

namespace saccade::app {
namespace {

namespace fs = std::filesystem;

void add_path_flag(CLI::App& command, const std::string& name, const std::string& type,
                   fs::path& target, const std::string& description) {
  const auto store = [&target, name](const CLI::results_t& values) {
    target = values.back();
    if (target.empty()) {
      throw UsageError(name + ": expected a file's name, got nothing");
    }
    return true;
  };
  command.add_option(name, CLI::callback_t(store), description)->type_name(type);
}

// The errno with which writing would fail, or 0. Missing folders will be made.
int write_fault(const fs::path& path) {
  std::error_code ignored;
  if (!path.has_filename() || fs::is_directory(path, ignored)) {
    return EISDIR;
  }
  fs::path nearest = fs::absolute(path, ignored);
  while (access(nearest.c_str(), W_OK) != 0) {
    if (errno != ENOENT || !nearest.has_relative_path()) {
      return errno;
    }
    nearest = nearest.parent_path();
  }
  return 0;
}

}  // namespace

void check_writable(const fs::path& path, const std::string& flag) {
  if (const int fault = write_fault(path); fault != 0) {
    throw UsageError(
        fmt::format("{} {}: cannot write: {}", flag, path.string(), system_message(fault)));
  }
}

void add_overwrite_flag(CLI::App& command, bool& overwrite) {
  command.add_flag("--overwrite", overwrite,
                   "Also replace outputs that an earlier run of this kind did not write");
}

void add_report_flags(CLI::App& command, bench::ReportPaths& paths) {
  add_path_flag(command, "--json", "FILE", paths.json, "Also write the report as JSON");
  add_path_flag(command, "--report", "FILE.html", paths.page,
                "Also write the report as a page with charts");
  add_overwrite_flag(command, paths.overwrite);
}

void add_seconds_flag(CLI::App& command, double& seconds, const std::string& description) {
  const auto store = [&seconds](const CLI::results_t& values) {
    const std::string& text = values.back();
    const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), seconds);
    // Written so that NaN fails too.
    const bool in_range = seconds > 0 && seconds <= 3600;
    if (fault != std::errc() || end != text.data() + text.size() || !in_range) {
      throw UsageError("--seconds: expected a number above 0 and at most 3600, got " + text);
    }
    return true;
  };
  command.add_option("--seconds", CLI::callback_t(store), description)
      ->type_name("F")
      ->default_str(fmt::format("{}", seconds));
}

void guard_result(sink::OverwriteGuard& guard, const fs::path& path, sink::OutputKind kind,
                  const std::string& flag, bool overwrite) {
  if (path.empty()) {
    return;
  }
  guard_text_output(guard, path, kind, flag);
  check_writable(path, flag);
  if (!overwrite) {
    sink::check_replaceable(path, kind, flag);
  }
}

fs::path guard_output_flag(sink::OverwriteGuard& guard, const std::optional<std::string>& output,
                           sink::OutputKind kind, bool overwrite) {
  if (!output || output == "-") {
    guard.add_output("/dev/stdout", "the output");
    return {};
  }
  if (output->empty()) {
    throw UsageError("-o: expected a file's name, got nothing");
  }
  guard_result(guard, *output, kind, "-o", overwrite);
  return *output;
}

void guard_reports(sink::OverwriteGuard& guard, const bench::ReportPaths& paths) {
  guard_result(guard, paths.json, sink::OutputKind::report_json, "--json", paths.overwrite);
  guard_result(guard, paths.page, sink::OutputKind::report_page, "--report", paths.overwrite);
}

}  // namespace saccade::app
