#include "service/saved_rules.h"

#include "base/log.h"
#include "sink/evidence/evidence.h"

namespace saccade::service {
namespace {

using result::RuleOptions;

bool same_shapes(const RuleOptions& one, const RuleOptions& other) {
  return one.zones == other.zones && one.lines == other.lines && one.ignore == other.ignore;
}

RuleOptions without_clips(RuleOptions rules) {
  for (result::ZoneOptions& zone : rules.zones) {
    zone.evidence.clip = false;
  }
  for (result::LineOptions& line : rules.lines) {
    line.evidence.clip = false;
  }
  return rules;
}

}  // namespace

bool SavedRules::replaces(const RuleOptions& own) const {
  return same_shapes(own, replaced);
}

RuleOptions SavedRules::over(const RuleOptions& own) const {
  RuleOptions merged = rules;
  if (own.active.spans != replaced->active.spans) {
    merged.active.spans = own.active.spans;
  }
  if (own.active.timezone != replaced->active.timezone) {
    merged.active.timezone = own.active.timezone;
  }
  if (own.ground != replaced->ground) {
    merged.ground = own.ground;
  }
  return merged;
}

bool SavedRules::gave(const RuleOptions& running) const {
  return same_shapes(without_clips(running), without_clips(rules));
}

bool apply_saved_rules(const SavedRulesByName& all, const config::PrivacyOptions& privacy,
                       pipeline::SourceOptions& source) {
  const auto saved = all.find(source.name);
  if (saved == all.end() || !saved->second.replaces(source.rules)) {
    return false;
  }
  source.rules = saved->second.over(source.rules);
  if (result::Privacy{source.hide, privacy.blur}.conceals_anything() &&
      sink::evidence_wanted(source.rules).clip) {
    log::warning("{}: its saved rules save no clips, which would show what is to be concealed",
                 source.name);
    source.rules = without_clips(source.rules);
  }
  return true;
}

}  // namespace saccade::service
