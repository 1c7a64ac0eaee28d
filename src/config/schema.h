#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "config/document.h"

namespace saccade::config {

// Throws UsageError. A key with no value keeps its default.
Config read_config(const Node& root);

// Every key that takes a value, such as "pipeline.batch" and "sources[].url".
std::vector<std::string> known_keys();

}  // namespace saccade::config
