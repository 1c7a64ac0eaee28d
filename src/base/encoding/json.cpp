#include "base/encoding/json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/encoding/unicode.h"

namespace saccade {
namespace {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

std::string_view take_character(std::string_view& text) {
  const std::size_t length = character_length(text);
  const std::string_view character = length == 0 ? replacement_character : text.substr(0, length);
  text.remove_prefix(std::max<std::size_t>(length, 1));
  return character;
}

bool needs_no_escape(char byte) {
  const auto code = static_cast<unsigned char>(byte);
  return code >= 0x20 && code < 0x80 && code != '"' && code != '\\';
}

void append_digits(std::string& out, std::int64_t value, int count, char next) {
  out.append(count, '0');
  for (int place = 1; place <= count; ++place, value /= 10) {
    out[out.size() - place] = static_cast<char>('0' + value % 10);
  }
  out += next;
}

}  // namespace

std::string valid_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    valid += take_character(text);
  }
  return valid;
}

void append_string(std::string& out, std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  out += '"';
  const auto plain = std::find_if_not(text.begin(), text.end(), needs_no_escape) - text.begin();
  out += text.substr(0, plain);
  text.remove_prefix(plain);
  while (!text.empty()) {
    const std::string_view character = take_character(text);
    const auto lead = static_cast<unsigned char>(character[0]);
    if (lead < 0x20) {
      out += "\\u00";
      out += digits[lead >> 4];
      out += digits[lead & 0xF];
    } else if (lead == '"' || lead == '\\') {
      out += '\\';
      out += character;
    } else {
      out += character;
    }
  }
  out += '"';
}

void append_integer(std::string& out, std::int64_t value) {
  std::array<char, 24> text{};
  const char* end = std::to_chars(text.data(), text.data() + text.size(), value).ptr;
  out.append(text.data(), end - text.data());
}

void append_number(std::string& out, double value, int decimals) {
  constexpr std::array<std::int64_t, 7> powers{1, 10, 100, 1'000, 10'000, 100'000, 1'000'000};
  constexpr double limit = 1e12;
  const std::int64_t scale = powers.at(decimals);
  const double bounded = std::isnan(value) ? 0 : std::clamp(value, -limit, limit);
  const std::int64_t units = std::llround(std::abs(bounded) * static_cast<double>(scale));
  if (bounded < 0 && units != 0) {
    out += '-';
  }
  append_integer(out, units / scale);
  out += '.';
  std::int64_t rest = units % scale;
  do {
    rest *= 10;
    out += static_cast<char>('0' + rest / scale);
    rest %= scale;
  } while (rest != 0);
}

void append_time(std::string& out, std::chrono::system_clock::time_point time) {
  using namespace std::chrono;
  const sys_days day = floor<days>(time);
  const year_month_day date(day);
  const hh_mm_ss clock(floor<microseconds>(time - day));
  append_digits(out, static_cast<int>(date.year()), 4, '-');
  append_digits(out, static_cast<unsigned>(date.month()), 2, '-');
  append_digits(out, static_cast<unsigned>(date.day()), 2, 'T');
  append_digits(out, clock.hours().count(), 2, ':');
  append_digits(out, clock.minutes().count(), 2, ':');
  append_digits(out, clock.seconds().count(), 2, '.');
  append_digits(out, clock.subseconds().count(), 6, 'Z');
}

void append_separator(std::string& out) {
  if (out.back() != '[' && out.back() != '{') {
    out += ',';
  }
}

void append_object(std::string& out, std::span<const std::pair<std::string, std::string>> members) {
  out += '{';
  for (const auto& [key, value] : members) {
    append_separator(out);
    append_string(out, key);
    out += ':';
    append_string(out, value);
  }
  out += '}';
}

}  // namespace saccade
