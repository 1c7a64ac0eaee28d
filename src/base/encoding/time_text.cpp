#include "base/encoding/time_text.h"

#include <cctz/time_zone.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "base/text.h"

namespace saccade {
namespace {

// Without a sign or an exponent.
std::optional<double> parse_digits(std::string_view text, bool may_have_fraction) {
  if (text.find_first_not_of(may_have_fraction ? "0123456789." : "0123456789") != text.npos) {
    return std::nullopt;
  }
  double value = 0;
  const auto [stop, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_whole = stop == text.data() + text.size() && fault == std::errc();
  return is_whole ? std::optional(value) : std::nullopt;
}

}  // namespace

std::optional<double> parse_seconds(std::string_view text) {
  constexpr double most = 1e9;
  text = trim(text);
  const std::ptrdiff_t colons = std::ranges::count(text, ':');
  double seconds = 0;
  for (std::ptrdiff_t field = 0; field <= colons; ++field) {
    const std::string_view digits = text.substr(0, text.find(':'));
    const std::optional<double> value = parse_digits(digits, field == colons);
    if (!value || field > 2 || (field > 0 && *value >= 60)) {
      return std::nullopt;
    }
    seconds = 60 * seconds + *value;
    text.remove_prefix(std::min(digits.size() + 1, text.size()));
  }
  // So that 1:08.04 and 68.04 are the same number.
  return seconds <= most ? std::optional(std::round(seconds * 1e6) / 1e6) : std::nullopt;
}

std::optional<std::chrono::system_clock::time_point> parse_time(std::string_view text) {
  using namespace std::chrono;
  std::string spaced = lower_case(text);
  std::ranges::replace(spaced, 't', ' ');
  std::ranges::replace(spaced, 'z', 'Z');
  sys_time<microseconds> time;
  // Unlike cctz's, the system clock's own unit overflows after the year 2262.
  if (!cctz::parse("%E4Y-%m-%d %H:%M:%E*S %Ez", spaced, cctz::utc_time_zone(), &time) ||
      time < sys_days(1970y / 1 / 1) || time >= sys_days(2200y / 1 / 1)) {
    return std::nullopt;
  }
  return time;
}

}  // namespace saccade
