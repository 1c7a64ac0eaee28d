#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

// JSON appended to a string. A JSON library's tree would cost most of a core at the 100,000 boxes a
// second that one card finds.
namespace saccade {

// The text with U+FFFD for each byte that is not part of a UTF-8 character.
std::string valid_utf8(std::string_view text);

// Quoted and escaped, from any bytes.
void append_string(std::string& out, std::string_view text);

void append_integer(std::string& out, std::int64_t value);

// Rounded to between 1 and 6 decimals, without trailing zeros past the first. JSON has no infinity
// and no NaN, so the value is held within 10^12 and NaN becomes 0.
void append_number(std::string& out, double value, int decimals);

// RFC 3339 in UTC with microseconds and no quotes, such as 2026-03-01T08:30:00.250000Z.
void append_time(std::string& out, std::chrono::system_clock::time_point time);

// A comma, unless an array or an object has just been opened.
void append_separator(std::string& out);

void append_object(std::string& out, std::span<const std::pair<std::string, std::string>> members);

}  // namespace saccade
