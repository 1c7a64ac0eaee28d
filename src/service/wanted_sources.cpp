#include "service/wanted_sources.h"

#include <set>

#include "service/source_checks.h"

namespace saccade::service {

using pipeline::SourceOptions;

WantedSources::WantedSources(std::span<const SourceOptions> configured,
                             std::span<const SourceOptions> added) {
  for (const SourceOptions& source : configured) {
    configured_.insert(source.name);
    tally(source, 1);
  }
  apply(trimmed({.put = {added.begin(), added.end()}}));
}

SourceChange WantedSources::trimmed(SourceChange change) const {
  std::erase_if(change.gone, [&](const std::string& name) { return added_.find(name) == nullptr; });
  std::erase_if(change.put,
                [&](const SourceOptions& source) { return configured_.contains(source.name); });
  return change;
}

void WantedSources::for_each_step(const SourceChange& change, const auto& count) const {
  std::set<std::string> leaving(change.gone.begin(), change.gone.end());
  for (const SourceOptions& source : change.put) {
    leaving.insert(source.name);
    count(source, 1);
  }
  for (const std::string& name : leaving) {
    if (const SourceOptions* source = added_.find(name)) {
      count(*source, -1);
    }
  }
}

WantedSources::Effect WantedSources::effect_of(const SourceChange& change) const {
  std::ptrdiff_t cameras = cameras_;
  std::ptrdiff_t added = std::ssize(added_);
  std::map<pipeline::SourceModel, std::ptrdiff_t> steps;
  for_each_step(change, [&](const SourceOptions& source, int step) {
    cameras += is_camera(source) ? step : 0;
    added += step;
    steps[source.model] += step;
  });
  Effect effect{static_cast<std::size_t>(cameras), static_cast<std::size_t>(added)};
  for (const auto& [model, step] : steps) {
    if (step < 0 && users_.at(model) + step == 0) {
      effect.unused_models.push_back(model);
    }
  }
  return effect;
}

std::vector<SourceOptions> WantedSources::added(const SourceChange& change) const {
  WantedSources after;
  after.apply({.put = {added_.begin(), added_.end()}});
  after.apply(change);
  return {after.added_.begin(), after.added_.end()};
}

void WantedSources::apply(const SourceChange& change) {
  for_each_step(change, [this](const SourceOptions& source, int step) { tally(source, step); });
  for (const std::string& name : change.gone) {
    added_.erase(name);
  }
  for (const SourceOptions& source : change.put) {
    added_.put(source.name, source);
  }
}

void WantedSources::tally(const SourceOptions& source, int step) {
  cameras_ += is_camera(source) ? step : 0;
  std::ptrdiff_t& users = users_[source.model];
  users += step;
  if (users == 0) {
    users_.erase(source.model);
  }
}

}  // namespace saccade::service
