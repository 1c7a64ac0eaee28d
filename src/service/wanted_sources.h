#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/named_list.h"
#include "pipeline/options.h"

namespace saccade::service {

// Some added sources that go, and then some that come or replace those of their names. No name is
// twice in one list.
struct SourceChange {
  std::vector<std::string> gone;
  std::vector<pipeline::SourceOptions> put;
};

// The sources that were added to a config's, with the totals over both that let the service weigh
// a change without looking at the other sources.
class WantedSources {
 public:
  // What a change would lead to.
  struct Effect {
    std::size_t cameras = 0;
    std::size_t added = 0;
    std::vector<pipeline::SourceModel> unused_models;  // Which no source would have any more.
  };

  WantedSources() = default;
  // Added ones whose names the config has are left out.
  WantedSources(std::span<const pipeline::SourceOptions> configured,
                std::span<const pipeline::SourceOptions> added);

  // Without the names that the config has, and the removals of what is not there.
  SourceChange trimmed(SourceChange change) const;

  // These three take a trimmed change.
  Effect effect_of(const SourceChange& change) const;
  std::vector<pipeline::SourceOptions> added(const SourceChange& change = {}) const;
  void apply(const SourceChange& change);

  // Null when there is none.
  const pipeline::SourceOptions* find_added(const std::string& name) const {
    return added_.find(name);
  }

  std::size_t added_count() const { return added_.size(); }

 private:
  // Calls `count(source, step)` with -1 for each source that leaves, and 1 for each that comes.
  void for_each_step(const SourceChange& change, const auto& count) const;
  void tally(const pipeline::SourceOptions& source, int step);

  std::unordered_set<std::string> configured_;
  NamedList<pipeline::SourceOptions> added_;
  std::ptrdiff_t cameras_ = 0;
  std::map<pipeline::SourceModel, std::ptrdiff_t> users_;
};

}  // namespace saccade::service
