#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "sink/options.h"

namespace saccade::sink {

// What one source's results come from. Its last record says so, for --resume to compare. Whatever
// is missing here, or is a setting with an empty value, is not known and counts as unchanged.
struct Origin {
  std::string path;  // Of a plain file, with its links resolved.
  std::optional<std::uint64_t> size;
  std::shared_ptr<const Settings> settings;  // Those that change results, sorted by key.
};

// Of a run of files.
struct Origins {
  Settings settings;  // Of a source that sets none of its own.
  std::map<std::string, Origin> sources;
  // Sources that cannot run again. Files keep their earlier records, and take no more of them.
  std::set<std::string> kept;
};

// The run's settings, with the types of record that the sink takes unless it takes all.
Settings with_record_types(Settings settings, const SinkOptions& options);

// These two give the members that a record gains, each after a comma. The origins may be null.
std::string run_members(const Origins* origins, const SinkOptions& options);
std::string source_members(const Origins* origins, const std::string& source);

// Such as "fps was 5, and is not set now", or nothing when they agree.
std::optional<std::string> describe_change(const Settings& earlier, const Settings& now);

// Stands for a value that is too long for a record.
std::string digest(std::string_view value);

}  // namespace saccade::sink
