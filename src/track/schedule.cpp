#include "track/schedule.h"

#include <cctz/time_zone.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <ranges>

#include "base/error.h"
#include "base/text.h"

namespace saccade::track {
namespace {

constexpr int minutes_in_day = 24 * 60;
constexpr int days_in_week = 7;
constexpr std::string_view digits = "0123456789";

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(text, separator)) {
    parts.push_back(trim({part.begin(), part.end()}));
  }
  return parts;
}

[[noreturn]] void refuse_span() {
  throw UsageError("expected hours such as 22:00-06:00 or mon-fri 08:00-18:00, or always");
}

int parse_day(std::string_view word) {
  constexpr std::array<std::string_view, days_in_week> names{
      "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
  for (int day = 0; day < days_in_week; ++day) {
    if (word.size() >= 3 && names[day].starts_with(word)) {
      return day;
    }
  }
  throw UsageError("expected days such as mon-fri or sat,sun before the hours");
}

unsigned parse_days(std::string_view text) {
  unsigned days = 0;
  for (const std::string_view part : split(text, ',')) {
    const std::size_t dash = part.find('-');
    int day = parse_day(trim(part.substr(0, dash)));
    const int last = dash == part.npos ? day : parse_day(trim(part.substr(dash + 1)));
    for (; day != last; day = (day + 1) % days_in_week) {
      days |= 1U << day;
    }
    days |= 1U << last;
  }
  return days;
}

int parse_digits(std::string_view text, std::size_t fewest) {
  if (text.size() < fewest || text.size() > 2 || text.find_first_not_of(digits) != text.npos) {
    refuse_span();
  }
  int value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

int parse_time(std::string_view text, int latest) {
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() != 2) {
    refuse_span();
  }
  const int minute = parse_digits(parts[1], 2);
  const int time = parse_digits(parts[0], 1) * 60 + minute;
  if (minute >= 60 || time > latest) {
    throw UsageError("expected times from 00:00 to 23:59, or 24:00 as the end");
  }
  return time;
}

// Word processors and web pages turn the hyphen of a range into an en dash.
std::string with_hyphens(std::string text) {
  constexpr std::string_view dash = "\xE2\x80\x93";
  for (std::size_t at = text.find(dash); at != text.npos; at = text.find(dash, at)) {
    text.replace(at, dash.size(), "-");
  }
  return text;
}

bool covers(const WeeklySpan& span, int day, int minute) {
  const auto starts_on = [&](int which) { return (span.days >> which & 1U) != 0; };
  if (span.from < span.to) {
    return starts_on(day) && minute >= span.from && minute < span.to;
  }
  const int day_before = (day + days_in_week - 1) % days_in_week;
  return (starts_on(day) && minute >= span.from) || (starts_on(day_before) && minute < span.to);
}

// The database also holds tables, copies with leap seconds, and a link to the machine's own zone.
// Only real names start with a capital letter.
std::vector<std::string> list_time_zones() {
  namespace fs = std::filesystem;
  const char* chosen = std::getenv("TZDIR");
  const fs::path root = chosen != nullptr && *chosen != '\0' ? chosen : "/usr/share/zoneinfo";
  std::vector<std::string> names{"UTC"};
  std::error_code fault;
  for (fs::recursive_directory_iterator entry(root, fault), end; !fault && entry != end;
       entry.increment(fault)) {
    const char initial = entry->path().filename().string().front();
    std::error_code broken_link;
    if (initial < 'A' || initial > 'Z') {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(broken_link)) {
      names.push_back(entry->path().lexically_relative(root).string());
    }
  }
  std::ranges::sort(names);
  return names;
}

std::string advise_zone(const std::string& wanted, const std::vector<std::string>& names) {
  if (names.size() == 1) {
    return "this system has no time zones; install tzdata";
  }
  // "UTC+2" would otherwise be offered Etc/GMT+2, which is two hours behind.
  if (wanted.find_first_of(digits) != wanted.npos) {
    return "name a place, such as Europe/Berlin, so that daylight saving is followed";
  }
  const auto city = std::ranges::find_if(
      names, [&](const std::string& name) { return lower_case(name).ends_with("/" + wanted); });
  constexpr std::size_t longest = 64;
  const std::string near = city != names.end() ? *city : nearest(wanted.substr(0, longest), names);
  return near.empty() ? "name a place, such as Europe/Berlin"
                      : fmt::format("did you mean {}?", near);
}

}  // namespace

WeeklySpan parse_span(std::string_view text) {
  const std::string given = with_hyphens(lower_case(trim(text)));
  if (given == "always") {
    return {};
  }
  const std::size_t start = given.find_first_of(digits);
  if (start == given.npos) {
    throw UsageError(
        "expected hours, such as 22:00-06:00, or sun 00:00-24:00 for a whole day; put days with "
        "commas in quotes");
  }
  const std::vector<std::string_view> times = split(std::string_view(given).substr(start), '-');
  if (times.size() != 2) {
    refuse_span();
  }
  WeeklySpan span{.from = parse_time(times[0], minutes_in_day - 1),
                  .to = parse_time(times[1], minutes_in_day)};
  if (start > 0) {
    span.days = parse_days(std::string_view(given).substr(0, start));
  }
  if (span.from == span.to) {
    throw UsageError("expected hours that end at another time than they start, or 00:00-24:00");
  }
  return span;
}

// cctz would open any path that it is given, and remembers every name that it is asked for. So it
// only ever sees names from the list.
std::string find_time_zone(std::string_view name) {
  static const std::vector<std::string> names = list_time_zones();
  const std::string wanted = lower_case(trim(name));
  for (const std::string& known : names) {
    cctz::time_zone zone;
    if (known.size() == wanted.size() && lower_case(known) == wanted &&
        cctz::load_time_zone(known, &zone)) {
      return known;
    }
  }
  throw UsageError("unknown time zone; " + advise_zone(wanted, names));
}

cctz::time_zone load_time_zone(const std::string& name) {
  cctz::time_zone zone = cctz::local_time_zone();
  if (!name.empty()) {
    cctz::load_time_zone(find_time_zone(name), &zone);
  }
  return zone;
}

Schedule::Schedule(const ActiveHours& rule, const ActiveHours& source)
    : spans_(rule.spans.empty() ? source.spans : rule.spans) {
  if (spans_.empty()) {
    return;
  }
  zone_ = std::make_shared<cctz::time_zone>(
      load_time_zone(rule.timezone.empty() ? source.timezone : rule.timezone));
}

bool Schedule::is_active(std::optional<WallTime> time) {
  if (spans_.empty() || !time) {
    return true;
  }
  const std::chrono::sys_seconds second = std::chrono::floor<std::chrono::seconds>(*time);
  if (second != asked_) {
    const cctz::civil_second local = cctz::convert(second, *zone_);
    const int day = static_cast<int>(cctz::get_weekday(cctz::civil_day(local)));
    const int minute = local.hour() * 60 + local.minute();
    asked_ = second;
    answer_ = std::ranges::any_of(
        spans_, [&](const WeeklySpan& span) { return covers(span, day, minute); });
  }
  return answer_;
}

}  // namespace saccade::track
