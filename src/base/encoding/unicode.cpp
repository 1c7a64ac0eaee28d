#include "base/encoding/unicode.h"

#include <byteswap.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <cstring>
#include <iterator>

namespace saccade {

namespace conv = boost::locale::conv;
namespace utf = boost::locale::utf;

std::size_t character_length(std::string_view text) {
  const auto* end = text.begin();
  const utf::code_point code = utf::utf_traits<char>::decode(end, text.end());
  return utf::is_valid_codepoint(code) ? end - text.begin() : 0;
}

bool is_utf8(std::string_view text) {
  return conv::utf_to_utf<char>(text.begin(), text.end(), conv::skip) == text;
}

void append_utf8(std::string& text, char32_t code) {
  utf::utf_traits<char>::encode(code, std::back_inserter(text));
}

std::optional<std::string> utf16_to_utf8(std::string_view bytes) {
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), 2 * units.size());
  if (!units.starts_with(u'\uFEFF')) {
    std::ranges::transform(units, units.begin(), [](char16_t unit) { return bswap_16(unit); });
  }
  try {
    return conv::utf_to_utf<char>(units.erase(0, 1), conv::stop);
  } catch (const conv::conversion_error&) {
    return std::nullopt;
  }
}

}  // namespace saccade
