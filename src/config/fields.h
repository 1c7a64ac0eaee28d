#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/config_value.h"
#include "base/text.h"

// How a section's keys are listed and read.
namespace saccade::config {

template <typename Options>
std::vector<std::string> keys_of(const Fields<Options>& fields) {
  std::vector<std::string> keys;
  keys.reserve(fields.size());
  for (const Field<Options>& field : fields) {
    keys.push_back(field.key);
  }
  return keys;
}

// Such as "sinks[].path", for the prefix "sinks[].".
template <typename Options>
std::vector<std::string> keys_under(const std::string& prefix, const Fields<Options>& fields) {
  std::vector<std::string> keys = keys_of(fields);
  for (std::string& key : keys) {
    key.insert(0, prefix);
  }
  return keys;
}

[[noreturn]] void refuse_key(const Value& member, const std::vector<std::string>& keys);

// In the fields' order, so that one may depend on an earlier one.
template <typename Options>
void read_fields(const Value& map, const Fields<Options>& fields, Options& options) {
  const std::vector<Value> members = map.members();
  const std::vector<std::string> keys = keys_of(fields);
  for (const Value& member : members) {
    if (std::find(keys.begin(), keys.end(), lower_case(member.node().key)) == keys.end()) {
      refuse_key(member, keys);
    }
  }
  for (const Field<Options>& field : fields) {
    for (const Value& member : members) {
      if (lower_case(member.node().key) == field.key && !member.is_null()) {
        field.read(member, options);
      }
    }
  }
}

}  // namespace saccade::config
