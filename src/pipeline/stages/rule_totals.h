#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "result/event.h"

namespace saccade::pipeline {

// Adds them to the totals of the same name, of which it keeps the first 100.
void add_by_name(std::vector<result::RuleCounts>& totals, const result::RuleCounts& counts);

// The counts of events over all sources, by the rule's name and the object's label.
class ClassTotals {
 public:
  struct Key {
    std::string rule;
    bool is_line = false;
    std::string label;

    friend auto operator<=>(const Key&, const Key&) = default;
  };

  // It keeps the first 1,000 pairs of a rule and a label.
  void add(std::span<const result::Event> events);

  const std::map<Key, result::RuleCounts>& totals() const { return totals_; }

 private:
  std::map<Key, result::RuleCounts> totals_;
};

}  // namespace saccade::pipeline
