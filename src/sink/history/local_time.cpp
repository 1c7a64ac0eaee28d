#include "sink/history/local_time.h"

#include "base/encoding/time_text.h"
#include "track/schedule.h"

namespace saccade::sink::history {
namespace {

using Time = cctz::time_point<std::chrono::microseconds>;

Time time_of(std::int64_t microseconds) {
  return Time(std::chrono::microseconds(microseconds));
}

}  // namespace

std::optional<Bound> parse_bound(std::string_view text) {
  if (text == "today") {
    return Bound{.time = microseconds_of(WallTime::clock::now()), .is_midnight = true};
  }
  std::string given(text);
  // A + that was typed into a URL arrives as a space.
  if (constexpr std::size_t offset = 6; given.size() > 19 && given[given.size() - offset] == ' ') {
    given[given.size() - offset] = '+';
  }
  for (const std::string_view rest : {"", "Z", ":00Z", "T00:00:00Z"}) {
    if (const std::optional<WallTime> time = parse_time(given + std::string(rest))) {
      return Bound{microseconds_of(*time), !rest.empty()};
    }
  }
  return std::nullopt;
}

LocalTime::LocalTime(const std::string& time_zone) : zone_(track::load_time_zone(time_zone)) {}

std::int64_t LocalTime::resolve(Bound bound) const {
  if (!bound.is_local) {
    return bound.is_midnight ? start_of(Period::day, bound.time) : bound.time;
  }
  const cctz::civil_second wall = cctz::convert(time_of(bound.time), cctz::utc_time_zone());
  return microseconds_of(cctz::convert(wall, zone_)) + bound.time % second;
}

std::int64_t LocalTime::start_of(Period period, std::int64_t time) const {
  const std::int64_t whole_minute = time / one_minute * one_minute;
  if (period == Period::minute || period == Period::total) {
    return whole_minute;
  }
  const cctz::civil_second wall = cctz::convert(time_of(time), zone_);
  return period == Period::hour ? whole_minute - wall.minute() * one_minute
                                : microseconds_of(cctz::convert(cctz::civil_day(wall), zone_));
}

std::string LocalTime::text_of(std::int64_t time) const {
  return cctz::format("%Y-%m-%dT%H:%M:%E*S%Ez", time_of(time), zone_);
}

}  // namespace saccade::sink::history
