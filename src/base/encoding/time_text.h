#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace saccade {

// Seconds, or [H:]MM:SS, either with a fraction. Nothing for other text, or past 10^9 seconds.
std::optional<double> parse_seconds(std::string_view text);

// RFC 3339, such as 2026-05-04T16:00:00+02:00. Nothing for other text, for a time with no offset
// from UTC, or for one outside the years 1970 to 2199.
std::optional<std::chrono::system_clock::time_point> parse_time(std::string_view text);

}  // namespace saccade
