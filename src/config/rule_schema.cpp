#include "config/sections.h"

// PLACEHOLDER
namespace saccade::config {

Fields<pipeline::SourceOptions> rule_fields() {
  return {};
}

std::vector<std::string> rule_keys() {
  return {};
}

void read_tracker(const Value&, Config&) {}

std::vector<std::string> tracker_keys() {
  return {};
}

}  // namespace saccade::config
