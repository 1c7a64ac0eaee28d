#include "sink/history/reader.h"

#include <SQLiteCpp/Statement.h>
#include <SQLiteCpp/VariadicBind.h>
#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <unordered_map>

#include "base/encoding/json.h"
#include "sink/history/database.h"
#include "sink/history/heat.h"
#include "sink/history/local_time.h"

namespace saccade::sink::history {
namespace {

constexpr std::int64_t forever = std::numeric_limits<std::int64_t>::max() / 2;

bool takes(const Names& names, const std::string& name) {
  return names.empty() || names.contains(name);
}

// A list of numbers for SQL's IN.
void add_to_list(std::string& list, std::int64_t number) {
  list += list.empty() ? "" : ",";
  append_integer(list, number);
}

std::string list_of_kinds(const Query& query) {
  std::string list;
  for (int kind = 0; kind < kind_count; ++kind) {
    if (query.kinds[kind]) {
      add_to_list(list, kind);
    }
  }
  return list;
}

struct Range {
  Range(const Query& query, const LocalTime& local)
      : since(query.since ? local.resolve(*query.since) : 0),
        until(query.until ? local.resolve(*query.until) : forever) {}

  std::int64_t since;
  std::int64_t until;
};

// Reads one subject's counts in order of time, from rows that are as coarse as will do.
class CountScan {
 public:
  using Counts = decltype(CountRow::counts);

  CountScan(SQLite::Database& database, const Query& query, Period period)
      : query_(query),
        by_minute_(period == Period::minute || query.attribute),
        rows_(database,
              query.attribute
                  ? "SELECT time, kind = 0, kind = 1, kind = 2, kind = 3, kind = 4 FROM attributes "
                    "INDEXED BY attributes_by_subject WHERE value = ?1 AND subject = ?2 AND "
                    "kind IN (0, 1, 2, 3, 4) AND time >= ?3 AND time < ?4 ORDER BY time"
                  : "SELECT start, entered, exited, dwells, crossed_in, crossed_out FROM counts "
                    "WHERE span = ?1 AND subject = ?2 AND start >= ?3 AND start < ?4 "
                    "ORDER BY start") {}

  // Calls visit(time, counts) until it returns false, and then returns that too.
  template <typename Visit>
  bool scan(std::int64_t subject, Range range, const Visit& visit) {
    const std::int64_t since = range.since / one_minute * one_minute;
    const std::int64_t until = (range.until + one_minute - 1) / one_minute * one_minute;
    const std::int64_t first = (since + quarter_hour - 1) / quarter_hour * quarter_hour;
    const std::int64_t last = until / quarter_hour * quarter_hour;
    if (by_minute_ || first >= last) {
      return read(one_minute, subject, since, until, visit);
    }
    return read(one_minute, subject, since, first, visit) &&
           read(quarter_hour, subject, first, last, visit) &&
           read(one_minute, subject, last, until, visit);
  }

 private:
  template <typename Visit>
  bool read(std::int64_t span, std::int64_t subject, std::int64_t since, std::int64_t until,
            const Visit& visit) {
    rows_.reset();
    SQLite::bind(rows_, span, subject, since, until);
    if (query_.attribute) {
      rows_.bind(1, *query_.attribute);
    }
    while (since < until && rows_.executeStep()) {
      Counts counts{};
      for (int kind = 0; kind < std::ssize(counts); ++kind) {
        counts.at(kind) = query_.kinds[kind] ? rows_.getColumn(kind + 1).getInt64() : 0;
      }
      if (counts != Counts{} && !visit(rows_.getColumn(0).getInt64(), counts)) {
        return false;
      }
    }
    return true;
  }

  const Query& query_;
  bool by_minute_;
  SQLite::Statement rows_;
};

// What all the subjects of one time zone share while their counts are read.
struct CountZone {
  explicit CountZone(const std::string& name) : local(name) {}

  // Its index in `texts`.
  std::size_t intern(std::int64_t start, std::vector<std::string>& texts) {
    const auto [place, is_new] = starts.try_emplace(start, texts.size());
    if (is_new) {
      texts.push_back(local.text_of(start));
    }
    return place->second;
  }

  LocalTime local;
  std::unordered_map<std::int64_t, std::size_t> starts;
};

}  // namespace

Reader::Reader(const std::filesystem::path& file) : database_(open_to_read(file)) {
  database_.exec("BEGIN");
}

std::vector<Subject> Reader::subjects(const Query& query) {
  std::vector<Subject> found;
  SQLite::Statement rows(
      database_,
      "SELECT id, source, rule, label, time_zone FROM subjects ORDER BY source, rule, label");
  while (rows.executeStep()) {
    Subject subject{rows.getColumn(0).getInt64(), rows.getColumn(1).getString(),
                    rows.getColumn(2).getString(), rows.getColumn(3).getString(),
                    rows.getColumn(4).getString()};
    if (takes(query.sources, subject.source) && takes(query.rules, subject.rule) &&
        takes(query.labels, subject.label)) {
      found.push_back(std::move(subject));
    }
  }
  return found;
}

// With IN on an index's first columns, SQLite leaves each subject at its first row that is too old
// for the page. So a filter that few events pass costs no more than one that most do.
EventPage Reader::events(const Query& query) {
  std::map<std::string, std::string> subjects_by_zone;
  for (const Subject& subject : subjects(query)) {
    add_to_list(subjects_by_zone[subject.time_zone], subject.id);
  }
  const bool takes_all = subjects_by_zone.size() == 1 && query.sources.empty() &&
                         query.rules.empty() && query.labels.empty() && query.kinds.all();
  const std::string_view table =
      query.attribute ? "attributes INDEXED BY attributes_by_subject WHERE value = ?6 AND"
      : takes_all     ? "events INDEXED BY events_by_time WHERE"
                      : "events INDEXED BY events_by_subject WHERE";
  const Cursor after = query.after.value_or(Cursor{forever, 0});
  std::map<std::pair<std::int64_t, std::int64_t>, LocalTime, std::greater<>> found;
  for (const auto& [time_zone, list] : subjects_by_zone) {
    const LocalTime local(time_zone);
    const Range range(query, local);
    SQLite::Statement rows(
        database_, fmt::format("SELECT time, number FROM {} subject IN ({}) AND kind IN ({}) AND "
                               "time >= ?1 AND time <= ?2 AND (time != ?3 OR number < ?4) "
                               "ORDER BY time DESC, number DESC LIMIT ?5",
                               table, list, list_of_kinds(query)));
    SQLite::bind(rows, range.since, std::min(range.until - 1, after.first), after.first,
                 after.second, static_cast<std::int64_t>(query.limit + 1));
    if (query.attribute) {
      rows.bind(6, *query.attribute);
    }
    while (rows.executeStep()) {
      found.emplace(std::pair(rows.getColumn(0).getInt64(), rows.getColumn(1).getInt64()), local);
    }
  }
  EventPage page;
  SQLite::Statement record(database_, "SELECT record FROM events WHERE number = ?");
  Cursor last;
  for (const auto& [place, local] : found) {
    if (page.events.size() == query.limit) {
      page.next = last;
      break;
    }
    last = {place.first, place.second};
    record.reset();
    record.bind(1, place.second);
    record.executeStep();
    page.events.push_back({record.getColumn(0).getString(), local.text_of(place.first)});
  }
  return page;
}

CountPage Reader::counts(const Query& query, Period period) {
  CountPage page{.subjects = subjects(query)};
  CountScan scan(database_, query, period);
  std::map<std::string, CountZone> zones;
  auto subject = query.after ? std::ranges::find(page.subjects, query.after->first, &Subject::id)
                             : page.subjects.begin();
  for (; subject != page.subjects.end() && !page.next; ++subject) {
    CountZone& zone = zones.try_emplace(subject->time_zone, subject->time_zone).first->second;
    Range range(query, zone.local);
    if (query.after && query.after->first == subject->id) {
      range.since = std::max(range.since, std::min(query.after->second, forever));
    }
    std::optional<std::int64_t> open_start;
    scan.scan(subject->id, range, [&](std::int64_t time, const CountScan::Counts& counts) {
      const std::int64_t start =
          period == Period::total && open_start ? *open_start : zone.local.start_of(period, time);
      if (start != open_start) {
        if (page.rows.size() == query.limit) {
          page.next = Cursor{subject->id, start};
          return false;
        }
        open_start = start;
        page.rows.push_back({.subject = static_cast<std::size_t>(subject - page.subjects.begin()),
                             .start = zone.intern(start, page.starts)});
      }
      CountScan::Counts& sums = page.rows.back().counts;
      std::ranges::transform(sums, counts, sums.begin(), std::plus());
      return true;
    });
  }
  return page;
}

HeatMap Reader::heat_map(const std::string& source, const Query& range) {
  HeatMap found;
  SQLite::Statement zone(
      database_, "SELECT time_zone FROM heat_maps WHERE source = ? ORDER BY day DESC LIMIT 1");
  zone.bind(1, source);
  if (!zone.executeStep()) {
    return found;
  }
  const LocalTime local(zone.getColumn(0).getString());
  const Range days(range, local);
  SQLite::Statement rows(
      database_,
      "SELECT label, cell, milliseconds FROM heat_maps JOIN heat_cells ON map = id "
      "WHERE source = ? AND day >= ? AND day < ?");
  SQLite::bind(rows, source, local.start_of(Period::day, days.since), days.until);
  while (rows.executeStep()) {
    found.try_emplace(rows.getColumn(0).getString(), heat_columns * heat_rows)
        .first->second.at(rows.getColumn(1).getUInt()) += rows.getColumn(2).getInt64();
  }
  return found;
}

std::vector<StreamedEvent> Reader::latest(const Names& sources, std::size_t limit,
                                          const std::string& run, std::uint64_t sequence) {
  std::string list;
  for (const Subject& subject :
       sources.empty() ? std::vector<Subject>() : subjects({.sources = sources})) {
    add_to_list(list, subject.id);
  }
  const std::string table =
      sources.empty()
          ? "events WHERE"
          : fmt::format("events INDEXED BY events_by_arrival WHERE subject IN ({}) AND", list);
  SQLite::Statement rows(
      database_,
      fmt::format("SELECT (SELECT name FROM runs WHERE id = run), sequence, record FROM {} "
                  "(run IS NOT (SELECT id FROM runs WHERE name = ?) OR sequence < ?) "
                  "AND run NOT IN ({}) ORDER BY number DESC LIMIT ?",
                  table, running_others(database_, run)));
  SQLite::bind(rows, run, static_cast<std::int64_t>(sequence), static_cast<std::int64_t>(limit));
  std::vector<StreamedEvent> found;
  while (rows.executeStep()) {
    found.push_back({rows.getColumn(0).getString(),
                     static_cast<std::uint64_t>(rows.getColumn(1).getInt64()),
                     rows.getColumn(2).getString()});
  }
  return found;
}

}  // namespace saccade::sink::history
