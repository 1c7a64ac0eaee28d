#include "sink/history/history.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "sink/history/answers.h"
#include "sink/history/database.h"
#include "sink/history/reader.h"
#include "sink/history/writer.h"
#include "support/temporary_folder.h"

namespace saccade::sink::history {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::int64_t hour = 60 * one_minute;

Bound bound(std::string_view text) {
  return parse_bound(text).value();
}

WallTime wall(std::int64_t time) {
  return WallTime(std::chrono::microseconds(time));
}

class Stored : public testing::Test {
 protected:
  void write(const std::vector<Entry>& entries, std::int64_t stored = noon) {
    std::vector<std::shared_ptr<const Entry>> shared;
    shared.reserve(entries.size());
    for (const Entry& entry : entries) {
      shared.push_back(std::make_shared<const Entry>(entry));
    }
    writer->write(shared, wall(stored));
  }

  void restart(const std::string& run) {
    writer.reset();
    writer = std::make_unique<Writer>(file, run, wall(noon + hour));
  }

  static Entry crossing(std::int64_t time, std::string time_zone = "UTC") {
    return {.source = "door",
            .time_zone = std::move(time_zone),
            .rule = "gate",
            .label = "person",
            .kind = Kind::cross_in,
            .time = time,
            .record = fmt::format(R"({{"at":{}}})", time)};
  }

  std::vector<std::string> records(Query query) const {
    std::vector<std::string> all;
    for (bool more = true; more; more = query.after.has_value()) {
      const EventPage page = Reader(file).events(query);
      std::ranges::transform(page.events, std::back_inserter(all), &FoundEvent::record);
      query.after = page.next;
    }
    return all;
  }

  // As "SOURCE RULE LABEL START", with the counts by kind.
  std::map<std::string, decltype(CountRow::counts)> counts(Query query, Period period) const {
    std::map<std::string, decltype(CountRow::counts)> all;
    for (bool more = true; more; more = query.after.has_value()) {
      const CountPage page = Reader(file).counts(query, period);
      for (const CountRow& row : page.rows) {
        const Subject& subject = page.subjects[row.subject];
        const std::string key = fmt::format("{} {} {} {}", subject.source, subject.rule,
                                            subject.label, page.starts[row.start]);
        EXPECT_TRUE(all.emplace(key, row.counts).second) << key;
      }
      query.after = page.next;
    }
    return all;
  }

  std::int64_t total(Kind kind) const {
    std::int64_t sum = 0;
    for (const auto& [key, row] : counts({}, Period::total)) {
      sum += row.at(static_cast<std::size_t>(kind));
    }
    return sum;
  }

  void trim(const HistoryOptions& options, std::int64_t now) {
    while (writer->trim(options, wall(now)).has_more) {
    }
  }

  static constexpr std::int64_t noon = 1'777'896'000 * second;  // 2026-05-04, in UTC.
  TemporaryFolder folder;
  std::filesystem::path file = folder.path() / "history.db";
  std::unique_ptr<Writer> writer = std::make_unique<Writer>(file, "first", wall(noon));
};

bool passes(const Query& query, const Entry& entry) {
  const auto takes = [](const Names& names, const std::string& name) {
    return names.empty() || names.contains(name);
  };
  return takes(query.sources, entry.source) && takes(query.rules, entry.rule) &&
         takes(query.labels, entry.label) && query.kinds[static_cast<std::size_t>(entry.kind)] &&
         (!query.attribute || std::ranges::count(entry.attributes, query.attribute) > 0) &&
         (!query.since || entry.time >= query.since->time) &&
         (!query.until || entry.time < query.until->time);
}

TEST_F(Stored, AnswersAreThoseOfLookingAtEveryEvent) {
  std::mt19937 random(5);
  const auto below = [&](int count) { return static_cast<int>(random() % count); };
  const auto name = [&] { return std::string(1, static_cast<char>('a' + below(3))); };
  std::vector<Entry> entries;
  entries.reserve(600);
  for (int index = 0; index < 600; ++index) {
    entries.push_back({.source = name(),
                       .time_zone = "UTC",
                       .rule = name(),
                       .label = name(),
                       .kind = static_cast<Kind>(below(kind_count)),
                       .time = noon + 20 * second * below(500),
                       .attributes = {name()},
                       .record = std::to_string(index)});
  }
  write(entries);
  std::ranges::reverse(entries);
  std::ranges::stable_sort(entries, std::greater(), &Entry::time);
  const auto names = [&] { return below(2) == 0 ? Names() : Names{name(), name()}; };
  const auto maybe = [&](auto value) {
    return below(2) == 0 ? std::optional(value) : std::nullopt;
  };
  for (int round = 0; round < 40; ++round) {
    const Query query{.since = maybe(Bound{noon + below(80) * one_minute}),
                      .until = maybe(Bound{noon + (80 + below(80)) * one_minute}),
                      .sources = names(),
                      .rules = names(),
                      .labels = names(),
                      .kinds = below(2) == 0 ? 127U : 1U + below(127),
                      .attribute = below(2) == 0 ? maybe(name()) : std::nullopt,
                      .limit = 10U + below(60)};
    std::vector<std::string> expected;
    std::map<std::string, decltype(CountRow::counts)> hourly;
    for (const Entry& entry : entries) {
      if (!passes(query, entry)) {
        continue;
      }
      expected.push_back(entry.record);
      if (entry.kind <= Kind::cross_out) {
        ++hourly[fmt::format("{} {} {} 2026-05-04T{}:00:00+00:00", entry.source, entry.rule,
                             entry.label, 12 + (entry.time - noon) / hour)]
              .at(static_cast<std::size_t>(entry.kind));
      }
    }
    EXPECT_EQ(records(query), expected) << round;
    EXPECT_EQ(counts(query, Period::hour), hourly) << round;
  }
}

TEST_F(Stored, DaysAndHoursAreTheSourcesOwnThroughAChangeOfClocks) {
  for (int step = 0; step < 4 * 48; ++step) {
    write({crossing(bound("2026-10-24T12:00:00Z").time + step * quarter_hour, "Europe/Berlin")});
  }
  const Query sunday{.since = bound("2026-10-25"), .until = bound("2026-10-26")};
  const auto days = counts(sunday, Period::day);
  ASSERT_EQ(days.size(), 1);
  EXPECT_EQ(days.at("door gate person 2026-10-25T00:00:00+02:00")[3], 4 * 25);
  const auto hours = counts(sunday, Period::hour);
  EXPECT_EQ(hours.size(), 25);
  EXPECT_EQ(hours.at("door gate person 2026-10-25T02:00:00+02:00")[3], 4);
  EXPECT_EQ(hours.at("door gate person 2026-10-25T02:00:00+01:00")[3], 4);
}

TEST_F(Stored, AnHourStartsWhereTheSourcesClockSaysSo) {
  write({crossing(noon + 14 * one_minute, "Asia/Kathmandu"),
         crossing(noon + 15 * one_minute, "Asia/Kathmandu")});
  const auto hours = counts({}, Period::hour);
  EXPECT_TRUE(hours.contains("door gate person 2026-05-04T17:00:00+05:45"));
  EXPECT_TRUE(hours.contains("door gate person 2026-05-04T18:00:00+05:45"));
}

TEST_F(Stored, PastItsSizeTheOldestEventsGoAndTheCountsStay) {
  std::vector<Entry> entries;
  for (int index = 0; index < 6000; ++index) {
    entries.push_back(crossing(noon + index * second));
    entries.back().record.resize(500, ' ');
  }
  write(entries);
  trim({.max_mb = 2}, noon);
  EXPECT_LE(writer->file_bytes(), 2'000'000);
  const std::vector<std::string> left = records({.limit = 10'000});
  ASSERT_GT(left.size(), 2000);
  EXPECT_EQ(left.back(), entries[entries.size() - left.size()].record);
  EXPECT_EQ(total(Kind::cross_in), 6000);
}

TEST_F(Stored, AgeCountsOnlyWhenAskedAndFromWhenItWasStored) {
  write({crossing(noon)}, noon);
  write({crossing(hour)}, noon + 24 * hour);
  trim({}, noon + 100'000 * hour);
  EXPECT_EQ(records({}).size(), 2);
  trim({.keep_days = 1}, noon + 30 * hour);
  EXPECT_THAT(records({}), ElementsAre(crossing(hour).record));
  for (const char* suffix : {"", "-wal"}) {
    EXPECT_THAT(read_file(file.string() + suffix, 10'000'000),
                testing::Not(HasSubstr(crossing(noon).record)));
  }
  EXPECT_EQ(total(Kind::cross_in), 2);
}

TEST_F(Stored, AVisitLeftOpenIsClosedOnceWhenItsProcessHasGone) {
  Entry enter = crossing(noon);
  enter.kind = Kind::enter;
  enter.record = R"({"id":"a-1","kind":"enter","pts":2.5,"picture":"a.jpg"})";
  write({enter});
  write({}, noon + 10 * second);
  const Writer beside(file, "beside", wall(noon + one_minute));
  EXPECT_EQ(total(Kind::exit), 0);
  EXPECT_THAT(Reader(file).latest({}, 10, "beside", 1), IsEmpty());
  restart("second");
  restart("third");
  EXPECT_THAT(
      records({}),
      ElementsAre(R"({"id":"a-1-end","kind":"exit","pts":12.5,)"
                  R"("time":"2026-05-04T12:00:10.000000Z","duration":10.0,"reason":"ended"})",
                  enter.record));
  EXPECT_EQ(total(Kind::exit), 1);
}

TEST_F(Stored, ARecordingsLatestReadingReplacesWhatItHasReadAgainAndNoMore) {
  const auto recorded = [](std::int64_t source_id, std::int64_t start, std::int64_t time) {
    Entry entry = crossing(time);
    entry.is_from_file = true;
    entry.source_id = source_id;
    entry.recording_start = start;
    return entry;
  };
  Entry muted = recorded(0, noon, noon + 2);
  muted.record.clear();
  Entry at_the_end = recorded(0, noon, noon + hour);
  at_the_end.recording_start.reset();
  const Entry other = recorded(1, noon + second, noon + second);
  write({recorded(0, noon, noon + 1), muted, at_the_end, other});
  EXPECT_EQ(total(Kind::cross_in), 4);
  restart("second");
  const Entry again = recorded(0, noon + 1, noon + 7);
  const auto read = [&](std::int64_t since, std::int64_t until) {
    Entry entry = recorded(0, noon + 1, until);
    entry.read_since = since;
    return entry;
  };
  write({read(noon - 1, noon + 7), again});
  EXPECT_THAT(records({}), ElementsAre(at_the_end.record, other.record, again.record));
  EXPECT_EQ(total(Kind::cross_in), 3);
  write({read(noon + 7, noon + hour)});
  EXPECT_THAT(records({}), ElementsAre(other.record, again.record));
  EXPECT_EQ(total(Kind::cross_in), 2);
  EXPECT_EQ(counts({}, Period::minute).size(), 1);
}

TEST_F(Stored, AMigrationKeepsTheDataOrChangesNothing) {
  write({crossing(noon)});
  writer.reset();
  std::vector<const char*> scripts(migrations().begin(), migrations().end());
  scripts.push_back("DELETE FROM events; SELECT no_such_column FROM runs");
  EXPECT_ANY_THROW(open_to_write(file, scripts));
  EXPECT_EQ(records({}).size(), 1);
  scripts.back() = "ALTER TABLE events ADD COLUMN more TEXT";
  EXPECT_EQ(open_to_write(file, scripts).execAndGet("SELECT count(*) FROM events").getInt(), 1);
  const std::string newer = read_file(file, 1'000'000);
  EXPECT_THAT([&] { open_to_write(file); },
              testing::ThrowsMessage<std::exception>(HasSubstr("from a newer Saccade")));
  EXPECT_EQ(read_file(file, 1'000'000), newer);
}

TEST_F(Stored, AHeatMapHasTheTimeThatFeetSpentInEachCell) {
  result::FrameResult result{
      .source = std::make_shared<const Source>(Source{
          .name = "door", .when_full = WhenFull::drop, .rules = {.active = {.timezone = "UTC"}}}),
      .objects = {{{.box = {0, 0, 30, 270}}}}};
  result.frame.picture.display_width = 480;
  result.frame.picture.display_height = 270;
  HeatGatherer gatherer;
  for (int frame = 0; frame <= 80; ++frame) {
    result.frame.pts = frame / 8.0;
    result.frame.time = wall(noon + (frame > 24 ? 24 * hour : 0));
    gatherer.add(result, std::vector<std::string>{"person"});
  }
  writer->write(gatherer.take());
  std::vector<std::int64_t> expected(std::size_t{heat_columns} * heat_rows);
  std::int64_t& cell = expected[(heat_rows - 1) * heat_columns + 1];
  cell = 10'000;
  EXPECT_EQ(Reader(file).heat_map("door", {}), (HeatMap{{"person", expected}}));
  cell = 7000;
  EXPECT_EQ(Reader(file).heat_map("door", {.since = bound("2026-05-05T23:00")}),
            (HeatMap{{"person", expected}}));
  EXPECT_THAT(Reader(file).heat_map("yard", {}), IsEmpty());
}

TEST_F(Stored, NamesStayTextInSqlAndInSpreadsheets) {
  Entry entry = crossing(noon);
  entry.source = "'); DROP TABLE events; --";
  entry.rule = "=1+1";
  write({entry});
  EXPECT_EQ(records({.sources = {entry.source}}).size(), 1);
  EXPECT_THAT(csv_of(Reader(file).counts({}, Period::day)), HasSubstr("'=1+1"));
}

TEST(Bound, TakesTimesAsPeopleTypeThem) {
  EXPECT_EQ(bound("2026-05-04T16:00:00 02:00").time, bound("2026-05-04T14:00:00Z").time);
  EXPECT_TRUE(bound("2026-05-04T14:00").is_local);
  EXPECT_FALSE(bound("2026-05-04T14:00:00Z").is_local);
  for (const char* text : {"", "May", "2026-13-01", "2026-05-04T25:00", "1777896000"}) {
    EXPECT_FALSE(parse_bound(text)) << text;
  }
}

class Keeping : public testing::Test {
 protected:
  void add() {
    history.add({.name = "door"}, {.rule = "gate", .time = WallTime::clock::now()}, false, ++added,
                "{}");
  }

  TemporaryFolder folder;
  History history{folder.path()};
  std::uint64_t added = 0;
};

TEST_F(Keeping, ADamagedFileIsKeptAndANewOneBegins) {
  const std::string rubbish(5000, 'x');
  folder.write("history/history.db", rubbish);
  history.configure({}, {});
  add();
  EXPECT_EQ(history.events({}).events.size(), 1);
  EXPECT_EQ(read_file(folder.path() / "history/damaged-1.db", 10'000), rubbish);
}

TEST_F(Keeping, WhileItIsOffNothingIsStoredAndWhatWasStillExpires) {
  history.configure({}, {});
  add();
  EXPECT_EQ(history.events({}).events.size(), 1);
  history.configure({.enabled = false, .keep_days = 1e-12}, folder.path() / "evidence");
  add();
  for (int tries = 0;
       tries < 3000 && !Reader(folder.path() / "history/history.db").events({}).events.empty();
       ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  history.configure({}, {});
  EXPECT_THAT(history.events({}).events, IsEmpty());
}

TEST_F(Keeping, EventsWaitWhileTheFileCannotBeWritten) {
  const std::filesystem::path obstacle = folder.write("history", "");
  history.configure({}, {});
  add();
  add();
  EXPECT_THROW(history.events({}), Error);
  EXPECT_FALSE(history.status().value().healthy);
  EXPECT_EQ(history.latest({}, 10, added).events.size(), 2);
  std::filesystem::remove(obstacle);
  history.close();
  EXPECT_EQ(Reader(folder.path() / "history/history.db").events({}).events.size(), 2);
}

}  // namespace
}  // namespace saccade::sink::history
