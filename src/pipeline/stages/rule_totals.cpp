#include "pipeline/stages/rule_totals.h"

#include <utility>

namespace saccade::pipeline {

void add_by_name(std::vector<result::RuleCounts>& totals, const result::RuleCounts& counts) {
  constexpr std::size_t most = 100;
  for (result::RuleCounts& total : totals) {
    if (total.rule == counts.rule && total.is_line == counts.is_line) {
      total.in += counts.in;
      total.out += counts.out;
      total.dwells += counts.dwells;
      return;
    }
  }
  if (totals.size() < most) {
    totals.push_back(counts);
  }
}

void ClassTotals::add(std::span<const result::Event> events) {
  using enum result::EventKind;
  constexpr std::size_t most = 1000;
  for (const result::Event& event : events) {
    Key key{event.rule, event.kind == cross, event.label};
    if (is_about_crowd(event.kind) || (totals_.size() == most && !totals_.contains(key))) {
      continue;
    }
    const result::RuleCounts none{.rule = key.rule, .is_line = key.is_line};
    result::RuleCounts& counts = totals_.try_emplace(std::move(key), none).first->second;
    const bool inward =
        event.kind == cross ? event.direction == result::Direction::in : event.kind == enter;
    ++(event.kind == dwell ? counts.dwells : inward ? counts.in : counts.out);
  }
}

}  // namespace saccade::pipeline
