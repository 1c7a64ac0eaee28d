#include "config/sections.h"

// PLACEHOLDER
namespace saccade::config {

void read_evidence(const Value&, Config&) {}

std::vector<std::string> evidence_keys() {
  return {};
}

}  // namespace saccade::config
