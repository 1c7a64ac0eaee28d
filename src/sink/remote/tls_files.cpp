#include "sink/remote/tls_files.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "base/files.h"

namespace saccade::sink {
namespace {

std::optional<std::string> read_problem(const std::string& path) {
  if (path.empty() || access(path.c_str(), R_OK) == 0) {
    return std::nullopt;
  }
  const std::string cause = system_message(errno);
  return fmt::format("cannot read {}: {}", path, cause);
}

}  // namespace

std::optional<std::string> tls_file_problem(const TlsFiles& files) {
  for (const std::filesystem::path& path : {files.authority, files.certificate, files.key}) {
    if (std::optional<std::string> problem = read_problem(path)) {
      return problem;
    }
  }
  return std::nullopt;
}

std::optional<std::string> tls_file_problem(const Settings& kafka_properties) {
  for (const auto& [name, value] : kafka_properties) {
    // `probe` has librdkafka look for the system's authorities. A pasted key must not be shown.
    const bool is_path = name.starts_with("ssl.") && name.ends_with(".location") &&
                         value != "probe" && value.find("-----BEGIN") == value.npos;
    if (std::optional<std::string> problem = is_path ? read_problem(value) : std::nullopt) {
      return problem;
    }
  }
  return std::nullopt;
}

std::optional<std::string> tls_file_problem(const RemoteOptions& options) {
  const std::optional<std::string> problem = tls_file_problem(options.tls);
  return problem ? problem : tls_file_problem(options.properties);
}

}  // namespace saccade::sink
