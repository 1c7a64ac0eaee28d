#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "base/text.h"
#include "bench/measurement.h"
#include "bench/report/chart.h"

namespace saccade::bench {
namespace {

using std::chrono::microseconds;
using testing::HasSubstr;
using testing::Not;

constexpr std::array charts{Table::Chart::bars, Table::Chart::stacked, Table::Chart::curves};

std::size_t count(const std::string& text, std::string_view part) {
  std::size_t found = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) {
    ++found;
  }
  return found;
}

Report small_report() {
  return {
      .benchmark = "model",
      .conditions = {{"card", "L4"}},
      .figures = {{"rate", "frames/s", {30, 10, 20}}, {"x", "x"}},
      .answer = "It is fast.",
      .tables = {{"t",
                  "Steps",
                  "ms",
                  Table::Chart::stacked,
                  {{"a", "first", {{"up", "up", {1.5, 2.5}}}}, {"b", "second", {}, "no card"}}}},
      .notes = {"A note."}};
}

TEST(Report, TheTextOpensWithTheAnswerAndSaysWhatWasNotMeasured) {
  EXPECT_EQ(to_table(small_report()),
            "It is fast.\n\n"
            "Steps (ms)\n"
            "               up\n"
            "first   2.00 ±25%\n"
            "second     -\n"
            "- second: no card\n\n"
            "             median        min        max\n"
            "frames/s       20.0       10.0       30.0\n"
            "x         not measured\n\n"
            "- Figures are medians; ± is half the range of the repeats.\n"
            "- A note.\n\n"
            "card  L4\n");
}

TEST(Report, TheJsonHasEveryFigureInEveryLine) {
  EXPECT_EQ(
      to_json(small_report()),
      R"({"benchmark":"model","answer":"It is fast.","conditions":{"card":"L4"},"figures":{"rate":)"
      R"({"median":20.0,"min":10.0,"max":30.0,"samples":[30.0,10.0,20.0]},"x":null},"tables":{"t":)"
      R"({"title":"Steps","unit":"ms","lines":[{"key":"a","label":"first","note":"","figures":)"
      R"({"up":{"median":2.0,"min":1.5,"max":2.5,"samples":[1.5,2.5]}}},{"key":"b","label":)"
      R"("second","note":"no card","figures":{"up":null}}]}},"notes":["A note."]})"
      "\n");
}

TEST(Report, AWideTableContinuesBelowAndLosesNoColumn) {
  Table::Line line{"a", "a step with a long name"};
  for (int column = 0; column < 30; ++column) {
    line.figures.push_back({std::to_string(column), "a heading of several words", {7777}});
  }
  const std::string text = to_table({.tables = {{.title = "Wide", .lines = {line}}}});
  EXPECT_EQ(count(text, "7777"), 30);
  for (const std::string& row : split_lines(text)) {
    EXPECT_LE(row.size(), 100) << row;
  }
}

TEST(Report, TextStaysTextEverywhereOnThePage) {
  const std::string name = "<i>\"\x1B\xFF";
  Report report{name, {{name, name}}, {{name, name, {1}}}, name, {}, {name}};
  for (const Table::Chart chart : charts) {
    report.tables.push_back({name, name, name, chart, {{name, name, report.figures, name}}});
  }
  report.timeline.tracks = {{{RowKind::source, name}, {Span()}}};
  const std::string page = to_page(report);
  EXPECT_EQ(count(page, "<svg xmlns="), 4);
  EXPECT_THAT(page, HasSubstr("&#60;i&#62;&#34;\\x1b\xEF\xBF\xBD"));
  for (const char* raw : {"<i>", "\x1B", "\xFF"}) {
    EXPECT_THAT(page, Not(HasSubstr(raw)));
  }
  EXPECT_THAT(to_table(report), Not(HasSubstr("\x1B")));
}

TEST(Chart, CurvesHaveALogarithmicAxis) {
  Table table{.chart = Table::Chart::curves};
  for (const char* key : {"1", "10", "10000"}) {
    table.lines.push_back({key, key, {{"a", "a", {1}}}});
  }
  // A quarter of the way from 12% to 92%.
  EXPECT_THAT(table_chart(table), HasSubstr(R"(<circle cx="32.00%")"));
}

TEST(Chart, StackedPartsLieEndToEndInProportion) {
  const std::string chart =
      table_chart({.chart = Table::Chart::stacked,
                   .lines = {{"a", "a", {{"upload", "up", {1}}, {"network", "net", {3}}}}}});
  EXPECT_THAT(chart, testing::ContainsRegex(R"(x="2.00%" y="[0-9.]+" width="20.50%")"));
  EXPECT_THAT(chart, testing::ContainsRegex(R"(x="22.50%" y="[0-9.]+" width="61.50%")"));
}

TEST(Chart, OddFiguresNeverGiveAShapeWithoutAPlace) {
  const std::vector<std::vector<double>> odd{{},     {0},      {-1}, {NAN}, {INFINITY, 2},
                                             {1e-9}, {1e12, 0}};
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    Table table{.chart = charts.at(round % charts.size())};
    table.lines.resize(random() % 4);
    for (Table::Line& line : table.lines) {
      line.key = std::to_string(random() % 4);
      for (auto column = random() % 15; column > 0; --column) {
        line.figures.push_back({std::to_string(column), "x", odd.at(random() % odd.size())});
      }
    }
    const std::string chart = table_chart(table);
    for (const char* bad : {"nan%", "nan\"", "inf%", "inf\"", "=\"-"}) {
      ASSERT_THAT(chart, Not(HasSubstr(bad)));
    }
  }
}

TEST(Chart, ALongTimelineIsBoundedAndKeepsTheCardsRows) {
  Timeline timeline;
  for (int row = 0; row < 30; ++row) {
    timeline.tracks.push_back({{RowKind::source, "camera"}});
    for (int index = 0; index < 2000; ++index) {
      const TimePoint begin(microseconds(index * 10));
      timeline.tracks.back().spans.push_back({Stage::decode, begin, begin + microseconds(5)});
    }
  }
  timeline.tracks.push_back({{RowKind::stream, "compute 0"},
                             {{Stage::network, TimePoint(), TimePoint(microseconds(20'000)), 8}}});
  const std::string chart = timeline_chart(timeline);
  EXPECT_LE(count(chart, "frame(s)"), most_timeline_spans);
  EXPECT_GT(count(chart, "decode: "), 100);
  EXPECT_THAT(chart, HasSubstr("network: 20.0 ms, 8 frame(s)"));
  EXPECT_THAT(chart, HasSubstr("4 of 31 rows"));
  EXPECT_EQ(timeline_chart({}), "");
}

}  // namespace
}  // namespace saccade::bench
