#include "config/sections.h"

// PLACEHOLDER
namespace saccade::config {

void read_http(const Value&, Config&) {}

std::vector<std::string> http_keys() {
  return {};
}

}  // namespace saccade::config
