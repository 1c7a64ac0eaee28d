#pragma once

#include <cstddef>
#include <string>

#include "base/config_value.h"

namespace saccade::config {

constexpr std::size_t file_size_limit = 4'000'000;
constexpr std::size_t value_count_limit = 200'000;
constexpr std::size_t depth_limit = 16;

// Throws UsageError.
Node parse_document(const std::string& text, Origin origin);

}  // namespace saccade::config
