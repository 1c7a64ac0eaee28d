#pragma once

#include <string>

#include "config/document.h"

namespace saccade::config {

// A value from the command line, which replaces the file's.
struct Override {
  std::string key;  // Such as "pipeline.batch" or "sources[0].fps".
  std::string value;
  std::string flag;  // For messages.
  bool is_yaml = false;
};

// Reads --set's KEY=VALUE. Throws UsageError.
Override parse_assignment(const std::string& text);

void apply_override(Node& root, const Override& change);

}  // namespace saccade::config
