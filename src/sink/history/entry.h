#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "result/event.h"

namespace saccade::sink::history {

// These numbers are stored.
enum class Kind { enter, exit, dwell, cross_in, cross_out, crowd, clear };
constexpr int kind_count = 7;

// The database's unit of time, counted from 1970.
inline std::int64_t microseconds_of(WallTime time) {
  return std::chrono::floor<std::chrono::microseconds>(time.time_since_epoch()).count();
}

constexpr std::int64_t second = 1'000'000;
constexpr std::int64_t one_minute = 60 * second;
// Every time zone is a whole number of these from UTC, so they add up to its hours and days.
constexpr std::int64_t quarter_hour = 15 * one_minute;

// An event on its way to the database.
struct Entry {
  std::uint64_t sequence = 0;  // Its place in this process's event stream.
  std::string source;
  std::string time_zone;  // The source's. Empty for the machine's.
  std::string rule;
  std::string label;
  Kind kind = Kind::enter;
  std::int64_t time = 0;
  std::int64_t source_id = 0;  // With `track`, it tells this process's visits apart.
  std::int64_t track = 0;
  bool is_from_file = false;
  std::optional<std::int64_t> recording_start;  // For a frame of a file with its time of filming.
  std::vector<std::string> attributes;
  std::string record;  // JSON. Empty for one that a cooldown held back, which is only counted.
  // With this it is no event. It gives the source's time zone, and says that its recording, if it
  // has one, has been read from just after this until `time`.
  std::optional<std::int64_t> read_since;
};

}  // namespace saccade::sink::history
