#include "sink/resume/overwrite_guard.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <optional>

#include "base/error.h"
#include "sink/records/output_file.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

// The same for every name of one file. Nothing for a terminal, /dev/null and the like, which
// several may share.
std::optional<std::string> identity(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    const fs::path resolved = resolved_path(path);
    if (stat(resolved.c_str(), &status) != 0) {
      return resolved.string();
    }
  }
  if (S_ISCHR(status.st_mode) || S_ISSOCK(status.st_mode)) {
    return std::nullopt;
  }
  return fmt::format("{}:{}", status.st_dev, status.st_ino);
}

[[noreturn]] void refuse(const std::string& output, const std::string& other) {
  throw UsageError(fmt::format("{} would overwrite {}; choose another path", output, other));
}

}  // namespace

void OverwriteGuard::add_input(const fs::path& path, const std::string& role) {
  if (const std::optional<std::string> key = path.empty() ? std::nullopt : identity(path)) {
    const std::string& input = inputs_.emplace(*key, role + " " + path.string()).first->second;
    if (outputs_.contains(*key)) {
      refuse(outputs_.at(*key), input);
    }
  }
}

void OverwriteGuard::add_output(const fs::path& path, const std::string& role) {
  if (const std::optional<std::string> key = path.empty() ? std::nullopt : identity(path)) {
    const std::string output = role + " " + path.string();
    if (inputs_.contains(*key)) {
      refuse(output, inputs_.at(*key));
    }
    if (!outputs_.emplace(*key, output).second) {
      refuse(output, outputs_.at(*key));
    }
  }
}

}  // namespace saccade::sink
