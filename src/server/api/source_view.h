#pragma once

#include <string>
#include <vector>

#include "pipeline/sources/source_status.h"
#include "server/api/added_sources.h"
#include "service/saved_rules.h"

namespace saccade::server {

// A source as the API and the metrics show it.
struct SourceView {
  pipeline::SourceStatus status;
  AddedSources::Entry added;     // Null for one of the config's.
  bool has_saved_rules = false;  // They are the ones that run.

  bool is_refused() const { return added && !added->options; }
  std::string_view state() const;
  std::string_view origin() const { return added ? "api" : "config"; }
  std::string_view rules_origin() const { return has_saved_rules ? "saved" : origin(); }
};

// Each name once, and as the last change left it: the service starts and stops sources some time
// after it is asked to. The config's come first.
std::vector<SourceView> view_sources(std::vector<pipeline::SourceStatus> statuses,
                                     const AddedSources::Snapshot& snapshot,
                                     const service::SavedRulesByName& saved = {});

// "gpu" or "cpu", or empty before the first frame.
std::string_view decoder_of(const pipeline::SourceStatus& status);

// Zeros before the first frame.
result::RuleCounts counts_of(const pipeline::SourceStatus& status, const std::string& rule);

}  // namespace saccade::server
