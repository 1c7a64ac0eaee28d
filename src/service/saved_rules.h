#pragma once

#include <map>
#include <string>

#include "config/config.h"

namespace saccade::service {

// Rules from the page or the API, which run in place of a source's own.
struct SavedRules {
  Shared<result::RuleOptions> rules;
  Shared<result::RuleOptions> replaced;  // The source's own, when these were saved.

  // Whether the source's own zones, lines and areas to ignore are still those that were replaced.
  bool replaces(const result::RuleOptions& own) const;

  // With the source's own hours, time zone and ground, where those have changed since.
  result::RuleOptions over(const result::RuleOptions& own) const;

  // Whether the rules that a source runs came from these.
  bool gave(const result::RuleOptions& running) const;

  friend bool operator==(const SavedRules&, const SavedRules&) = default;
};

using SavedRulesByName = std::map<std::string, SavedRules>;

// Gives whether it has any that apply. They were valid when saved, and should go on counting, so
// a source that has since become private only loses their clips.
bool apply_saved_rules(const SavedRulesByName& all, const config::PrivacyOptions& privacy,
                       pipeline::SourceOptions& source);

}  // namespace saccade::service
