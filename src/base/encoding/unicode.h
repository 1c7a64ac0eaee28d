#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace saccade {

// The bytes of the UTF-8 character that starts the text, or 0 when it is cut short, overlong, a
// surrogate or past U+10FFFF.
std::size_t character_length(std::string_view text);

bool is_utf8(std::string_view text);

void append_utf8(std::string& text, char32_t code);

// The bytes start with a byte order mark, which is left out. Nothing when they are not UTF-16.
std::optional<std::string> utf16_to_utf8(std::string_view bytes);

}  // namespace saccade
