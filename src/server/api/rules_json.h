#pragma once

#include <nlohmann/json.hpp>

#include "config/document.h"
#include "result/rules.h"

// A source's rules in the config's own keys, both ways.
namespace saccade::server {

nlohmann::ordered_json rules_json(const result::RuleOptions& rules);

// The keys that the map lacks stay as they are in `rules`. Throws UsageError.
result::RuleOptions read_rules(const config::Node& map, result::RuleOptions rules = {});

nlohmann::ordered_json list_of(const auto& items, auto convert) {
  nlohmann::ordered_json list = nlohmann::ordered_json::array();
  for (const auto& item : items) {
    list.push_back(convert(item));
  }
  return list;
}

}  // namespace saccade::server
