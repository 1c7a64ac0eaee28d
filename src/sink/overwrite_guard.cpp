#include "sink/overwrite_guard.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <optional>

#include "base/error.h"

namespace saccade::sink {
namespace {

namespace fs = std::filesystem;

// Where a file that does not exist yet would be made. Opening a dangling link makes its target.
fs::path destination(const fs::path& given) {
  constexpr int max_links = 40;
  std::error_code fault;
  fs::path path = fs::absolute(given, fault);
  for (int count = 0; count < max_links && fs::is_symlink(path, fault); ++count) {
    path = path.parent_path() / fs::read_symlink(path, fault);
  }
  const fs::path resolved = fs::weakly_canonical(path, fault);
  return fault ? path.lexically_normal() : resolved;
}

// The same for every name of one file. Nothing for a terminal, /dev/null and the like, which
// several may share.
std::optional<std::string> identity(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    // "missing/../clip.mp4" names nothing until an output makes the folder.
    const fs::path resolved = destination(path);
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
