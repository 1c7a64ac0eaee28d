#include <charconv>
#include <cstdint>
#include <map>
#include <utility>

#include "base/encoding/unicode.h"
#include "base/text.h"
#include "model/labels.h"

// YAML's flow style looks the same as Python's literals, but reads '\'' and '\xa0' otherwise.
namespace saccade::model {
namespace {

template <typename Number>
std::optional<Number> parse_number(std::string_view text, int base) {
  Number number = 0;
  const char* end = text.end();
  const auto [stop, error] = std::from_chars(text.begin(), end, number, base);
  return error == std::errc{} && stop == end ? std::optional(number) : std::nullopt;
}

class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : rest_(text) {}

  bool at_end() const { return trim(rest_).empty(); }

  bool take(char symbol) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(symbol)) {
      return false;
    }
    rest_.remove_prefix(1);
    return true;
  }

  // A quoted string or a whole number.
  std::optional<std::string> scalar() {
    for (const char quote : {'\'', '"'}) {
      if (take(quote)) {
        return string_until(quote);
      }
    }
    const std::string_view digits = next(rest_.find_first_not_of("0123456789"));
    return digits.empty() ? std::nullopt : std::optional(std::string(digits));
  }

 private:
  std::string_view next(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::optional<std::string> string_until(char quote) {
    std::string text;
    while (!rest_.empty()) {
      const char symbol = next(1).front();
      if (symbol == quote) {
        return text;
      }
      if (symbol != '\\') {
        text += symbol;
      } else if (const std::optional<std::uint32_t> code = escaped()) {
        append_utf8(text, *code);
      } else {
        break;
      }
    }
    return std::nullopt;
  }

  std::optional<std::uint32_t> escaped() {
    if (rest_.empty()) {
      return std::nullopt;
    }
    const auto symbol = static_cast<unsigned char>(next(1).front());
    switch (symbol) {
      case 'n':
        return '\n';
      case 'r':
        return '\r';
      case 't':
        return '\t';
      case 'x':
        return parse_number<std::uint32_t>(next(2), 16);
      case 'u':
        return utf16_escape();
      case 'U':
        return parse_number<std::uint32_t>(next(8), 16);
      default:
        return symbol;
    }
  }

  // JSON writes a character beyond U+FFFF as two escapes.
  std::optional<std::uint32_t> utf16_escape() {
    const auto high = parse_number<std::uint32_t>(next(4), 16);
    if (!high || (*high & 0xFC00U) != 0xD800U) {
      return high;
    }
    const auto low = next(2) == "\\u" ? parse_number<std::uint32_t>(next(4), 16) : std::nullopt;
    if (!low) {
      return std::nullopt;
    }
    return 0x10000U + ((*high & 0x3FFU) << 10) + (*low & 0x3FFU);
  }

  std::string_view rest_;
};

// A list's entries are numbered from 0.
std::optional<std::map<std::size_t, std::string>> read_entries(LiteralReader& reader) {
  const bool is_dict = reader.take('{');
  if (!is_dict && !reader.take('[')) {
    return std::nullopt;
  }
  const char closing = is_dict ? '}' : ']';
  std::map<std::size_t, std::string> entries;
  for (bool more = true; !reader.take(closing); more = reader.take(',')) {
    const std::optional<std::size_t> key =
        is_dict ? parse_number<std::size_t>(reader.scalar().value_or(""), 10) : entries.size();
    if (!more || !key || (is_dict && !reader.take(':'))) {
      return std::nullopt;
    }
    std::optional<std::string> label = reader.scalar();
    if (!label || !entries.emplace(*key, std::move(*label)).second) {
      return std::nullopt;
    }
  }
  return entries;
}

}  // namespace

std::optional<Labels> parse_names(std::string_view literal) {
  LiteralReader reader(literal);
  auto entries = read_entries(reader);
  if (!entries || !reader.at_end()) {
    return std::nullopt;
  }
  Labels labels;
  for (auto& [key, label] : *entries) {
    if (key != labels.size()) {
      return std::nullopt;
    }
    labels.push_back(std::move(label));
  }
  return labels;
}

}  // namespace saccade::model
