#include "server/api/source_view.h"

#include <algorithm>
#include <unordered_map>

#include "server/api/json_tree.h"
#include "server/api/source_body.h"

namespace saccade::server {
namespace {

using pipeline::SourceStatus;

SourceStatus status_before_start(const AddedSource& added) {
  SourceStatus status{.cause = added.refusal, .since = added.since};
  if (added.options) {
    status.options = *added.options;
    status.is_camera = video::is_camera(status.options.url, status.options.camera);
    status.state =
        status.is_camera ? result::SourceState::connecting : result::SourceState::waiting;
  } else {
    status.options.name = public_name(added.name);
    status.options.url = member_text(added.settings, "url");
  }
  return status;
}

// Saved rules may stand in for its own, and an edit of rules shows at once.
bool runs_as(pipeline::SourceOptions running, const AddedSource& added) {
  if (added.options) {
    running.rules = added.options->rules;
  }
  return running == added.options;
}

}  // namespace

std::string_view SourceView::state() const {
  return is_refused() ? "refused" : to_string(status.state);
}

std::string_view decoder_of(const SourceStatus& status) {
  return status.width == 0 ? "" : status.on_nvdec ? "gpu" : "cpu";
}

result::RuleCounts counts_of(const SourceStatus& status, const std::string& rule) {
  const auto found = std::ranges::find(status.rules, rule, &result::RuleCounts::rule);
  return found == status.rules.end() ? result::RuleCounts() : *found;
}

std::vector<SourceView> view_sources(std::vector<SourceStatus> statuses,
                                     const AddedSources::Snapshot& snapshot,
                                     const service::SavedRulesByName& saved) {
  std::unordered_map<std::string, SourceStatus*> latest;
  for (SourceStatus& status : statuses) {
    SourceStatus*& chosen = latest[status.options.name];
    if (chosen == nullptr || status.state != result::SourceState::stopped) {
      chosen = &status;
    }
  }
  std::vector<SourceView> views;
  for (SourceStatus& status : statuses) {
    const std::string& name = status.options.name;
    if (snapshot.configured->contains(name) && latest.at(name) == &status) {
      views.push_back({std::move(status), nullptr});
    }
  }
  for (const AddedSources::Entry& added : snapshot.entries) {
    if (!snapshot.configured->contains(added->name)) {
      const auto found = latest.find(added->name);
      const bool started = found != latest.end() && runs_as(found->second->options, *added);
      views.push_back({started ? std::move(*found->second) : status_before_start(*added), added});
    }
  }
  for (SourceView& view : views) {
    const auto found = saved.find(view.status.options.name);
    view.has_saved_rules = found != saved.end() && found->second.gave(view.status.options.rules);
  }
  return views;
}

}  // namespace saccade::server
