#include "embed/source_set.h"

#include <fmt/core.h>

#include "base/error.h"
#include "video/file/standard_input.h"

namespace saccade::embed {

using pipeline::SourceOptions;

void SourceSet::add(const std::vector<SourceOptions>& sources) {
  const std::lock_guard lock(mutex_);
  if (closed_) {
    throw UsageError("the pipeline has been stopped");
  }
  for (const SourceOptions& source : sources) {
    if (entries_.contains(source.name)) {
      throw UsageError(fmt::format("{}: a source of this name is running", source.name));
    }
    if (has_read_standard_input_ && video::is_standard_input(source.url)) {
      throw UsageError(fmt::format("{}: standard input can be read only once", source.name));
    }
  }
  std::size_t next_id = service_.status().statistics.sources;
  // The service must forget the files that have ended, or it would not read one again.
  service_.change_added_sources({ended_, sources});
  ended_.clear();
  for (const SourceOptions& source : sources) {
    entries_.emplace(source.name, next_id++);
    has_read_standard_input_ |= video::is_standard_input(source.url);
  }
  size_ = entries_.size();
}

bool SourceSet::remove(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (closed_ || entries_.erase(name) == 0) {
    return false;
  }
  ended_.push_back(name);
  service_.change_added_sources({.gone = ended_});
  ended_.clear();
  size_ = entries_.size();
  return true;
}

void SourceSet::forget_ended(const result::Source& source) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = entries_.find(source.name);
      entry != entries_.end() && source.id >= entry->second) {
    ended_.push_back(source.name);
    entries_.erase(entry);
  }
  size_ = entries_.size();
}

}  // namespace saccade::embed
