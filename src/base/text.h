#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace saccade {

std::string lower_case(std::string_view text);
std::string_view trim(std::string_view text);
std::string join(std::span<const std::string> parts, std::string_view separator);

// Splits at LF, CRLF or CR. Empty lines are kept, so that an index gives a line number.
std::vector<std::string> split_lines(std::string_view text);

// The text with its control characters written as \xNN.
std::string printable(std::string_view text);

// The candidate that the word may be a slip for, ignoring letter case. Empty when none is near.
std::string nearest(std::string_view word, std::span<const std::string> candidates);

// "; did you mean NAME?" for the end of a message, or nothing for an empty name.
std::string did_you_mean(std::string_view name);

// Such as "35.9 MB".
std::string format_bytes(std::uint64_t bytes);

// Such as "[=====>    ]  52%".
std::string progress_bar(double fraction);

}  // namespace saccade
