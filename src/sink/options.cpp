#include "sink/options.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/encoding/sha256.h"
#include "base/error.h"
#include "base/text.h"
#include "sink/sink_types.h"

namespace saccade::sink {

const SinkType& type_of(const SinkOptions& options) {
  const auto* const found = std::ranges::find(sink_types, options.type, &SinkType::name);
  if (found == sink_types.end()) {
    throw Error(fmt::format("there is no sink of the type {}", options.type));
  }
  return **found;
}

bool SinkOptions::is_remote() const {
  return type_of(*this).make_transport != nullptr;
}

bool SinkOptions::is_csv() const {
  return format == Format::csv ||
         (format == Format::by_path && lower_case(path.string()).ends_with(".csv"));
}

RecordTypes SinkOptions::record_types() const {
  return records.value_or(type_of(*this).records);
}

std::string sink_name(const SinkOptions& options) {
  if (!options.name.empty()) {
    return options.name;
  }
  if (!options.is_remote()) {
    return options.path.empty() ? options.type : options.path.string();
  }
  const RemoteOptions& remote = options.remote;
  const std::string destination = fmt::format(
      "{}\n{}\n{}", without_credentials(remote.url.reveal()), remote.brokers, remote.topic);
  return fmt::format("{}-{:.8}", options.type, sha256(destination));
}

}  // namespace saccade::sink
