#include "sink/options.h"

#include <fmt/core.h>

#include <array>

#include "base/sha256.h"
#include "base/text.h"

namespace saccade::sink {

bool SinkOptions::is_csv() const {
  return format == Format::csv ||
         (format == Format::by_path && lower_case(path.string()).ends_with(".csv"));
}

RecordTypes SinkOptions::record_types() const {
  constexpr RecordTypes events{.run = false, .frame = false, .source = false, .model = false};
  return records.value_or(is_remote() ? events : RecordTypes{});
}

std::string to_string(SinkOptions::Type type) {
  constexpr std::array names{"stdout", "file", "mqtt", "kafka", "webhook"};
  return names.at(static_cast<std::size_t>(type));
}

std::string sink_name(const SinkOptions& options) {
  if (!options.name.empty()) {
    return options.name;
  }
  if (!options.is_remote()) {
    return options.path.empty() ? to_string(options.type) : options.path.string();
  }
  const RemoteOptions& remote = options.remote;
  const std::string destination = fmt::format(
      "{}\n{}\n{}", without_credentials(remote.url.reveal()), remote.brokers, remote.topic);
  return fmt::format("{}-{:.8}", to_string(options.type), sha256(destination));
}

}  // namespace saccade::sink
