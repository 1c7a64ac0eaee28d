#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sink/history/entry.h"

// What can be asked of the history, and its answers.
namespace saccade::sink::history {

using Names = std::set<std::string, std::less<>>;  // Empty takes all.

// One end of a range of time.
struct Bound {
  std::int64_t time = 0;
  bool is_local = false;     // Then `time` is what the clock on each source's wall reads.
  bool is_midnight = false;  // It stands for the start of the source's day that holds `time`.
};

// RFC 3339, a date with or without a time and no offset, or `today`. Nothing for other text.
std::optional<Bound> parse_bound(std::string_view text);

// Where a page ended. Its meaning is the reader's own.
struct Cursor {
  std::int64_t first = 0;
  std::int64_t second = 0;
};

struct Query {
  std::optional<Bound> since;
  std::optional<Bound> until;  // Not included.
  Names sources;
  Names rules;
  Names labels;
  std::bitset<kind_count> kinds = std::bitset<kind_count>().set();
  std::optional<std::string> attribute;
  std::size_t limit = 100;
  std::optional<Cursor> after;
};

struct Subject {
  std::int64_t id = 0;
  std::string source;
  std::string rule;
  std::string label;
  std::string time_zone;
};

struct FoundEvent {
  std::string record;
  std::string local_time;
};

struct EventPage {
  std::vector<FoundEvent> events;  // Newest first.
  std::optional<Cursor> next;
};

enum class Period { minute, hour, day, total };

struct CountRow {
  std::size_t subject = 0;               // An index into the page's.
  std::size_t start = 0;                 // Likewise.
  std::array<std::int64_t, 5> counts{};  // By Kind.
};

struct CountPage {
  std::vector<Subject> subjects;
  std::vector<std::string> starts;  // RFC 3339 in a source's time zone.
  std::vector<CountRow> rows;       // By source, rule, label and then time.
  std::optional<Cursor> next;
};

// By label, the milliseconds in each cell.
using HeatMap = std::map<std::string, std::vector<std::int64_t>>;

// An event with its place in the event stream.
struct StreamedEvent {
  std::string run;
  std::uint64_t sequence = 0;
  std::string record;
};

}  // namespace saccade::sink::history
