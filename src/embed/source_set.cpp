#include "embed/source_set.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"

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
  }
  std::vector<SourceOptions> wanted = in_order();
  // The service must forget the files that have ended, or it would not read one again.
  service_.narrow_added_sources(wanted);
  std::size_t next_id = service_.status().statistics.sources;
  wanted.insert(wanted.end(), sources.begin(), sources.end());
  service_.set_added_sources(std::move(wanted));
  for (const SourceOptions& source : sources) {
    entries_.emplace(source.name, Entry{source, next_id++});
  }
  size_ = entries_.size();
}

bool SourceSet::remove(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (closed_ || entries_.erase(name) == 0) {
    return false;
  }
  service_.set_added_sources(in_order());
  size_ = entries_.size();
  return true;
}

void SourceSet::forget_ended(const sink::Source& source) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = entries_.find(source.name);
      entry != entries_.end() && source.id >= entry->second.least_id) {
    entries_.erase(entry);
  }
  size_ = entries_.size();
}

std::vector<SourceOptions> SourceSet::in_order() const {
  std::vector<const Entry*> entries;
  entries.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) {
    entries.push_back(&entry);
  }
  std::ranges::sort(entries, {}, &Entry::least_id);
  std::vector<SourceOptions> sources(entries.size());
  std::ranges::transform(entries, sources.begin(), &Entry::options);
  return sources;
}

}  // namespace saccade::embed
