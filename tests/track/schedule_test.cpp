#include "track/schedule.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "support/thrown.h"

namespace saccade::track {
namespace {

using namespace std::chrono;

constexpr sys_days monday = January / 5 / 2026;

Schedule schedule(std::string_view span, const std::string& zone) {
  return {{{parse_span(span)}, zone}, {}};
}

int active_minutes(Schedule schedule, sys_seconds from, hours length) {
  int count = 0;
  for (minutes offset{0}; offset < length; ++offset) {
    count += schedule.is_active(from + offset) ? 1 : 0;
  }
  return count;
}

TEST(Span, IsReadAsPeopleWriteIt) {
  EXPECT_EQ(parse_span("22:00-06:00"), (WeeklySpan{0x7F, 1320, 360}));
  EXPECT_EQ(parse_span(" Monday - FRI  8:30 \xE2\x80\x93 18:00 "), (WeeklySpan{0x1F, 510, 1080}));
  EXPECT_EQ(parse_span("sat-mon, wed 00:00-24:00"), (WeeklySpan{0x65, 0, 1440}));
  EXPECT_EQ(parse_span("Always"), WeeklySpan{});
}

TEST(Span, IsRefusedWhenItCouldMeanSomethingElse) {
  for (const char* text :
       {"", "mon", "22-06", "22:00", "22:00-", "8:00-8:00", "24:00-06:00", "08:00-24:01",
        "08:60-10:00", "8:0-9:00", "8:00am-5:00pm", "mo 8:00-9:00", "mon, 8:00-9:00",
        "8:00-9:00 mon", "8:00-9:00,10:00-11:00", "-8:00-9:00"}) {
    EXPECT_TRUE(thrown<UsageError>([&] { parse_span(text); }).starts_with("expected ")) << text;
  }
}

TEST(Schedule, ASpanOverMidnightBelongsToTheDayThatItStartsOn) {
  Schedule night = schedule("sun 22:00-06:00", "UTC");
  EXPECT_FALSE(night.is_active(monday - 2h - 1s));
  EXPECT_TRUE(night.is_active(monday - 2h));
  EXPECT_TRUE(night.is_active(monday + 6h - 1ms));
  EXPECT_FALSE(night.is_active(monday + 6h));
  EXPECT_EQ(active_minutes(night, monday, 168h), 8 * 60);
  EXPECT_EQ(active_minutes(schedule("tue 18:00-00:00", "UTC"), monday, 168h), 6 * 60);
}

TEST(Schedule, FollowsTheWallClockThroughDaylightSaving) {
  const Schedule night = schedule("22:00-06:00", "Europe/Berlin");
  EXPECT_EQ(active_minutes(night, sys_days(March / 28 / 2026) + 12h, 24h), 7 * 60);
  EXPECT_EQ(active_minutes(night, sys_days(October / 24 / 2026) + 12h, 24h), 9 * 60);
  EXPECT_EQ(active_minutes(night, sys_days(July / 1 / 2040) + 20h, 8h), 8 * 60);
}

TEST(Schedule, TakesFromItsSourceWhatItLeavesOut) {
  const ActiveHours source{{parse_span("mon 09:00-10:00")}, "Asia/Tokyo"};
  EXPECT_TRUE(Schedule({}, source).is_active(monday));
  EXPECT_TRUE(Schedule({{}, "UTC"}, source).is_active(monday + 9h));
  EXPECT_FALSE(Schedule({{parse_span("12:00-13:00")}}, source).is_active(monday));
  EXPECT_TRUE(Schedule({{parse_span("12:00-13:00")}}, source).is_active(monday + 3h));
  EXPECT_TRUE(Schedule({{parse_span("always")}}, source).is_active(monday + 50h));
}

TEST(TimeZone, IsFoundInAnyLetterCaseAndIsNeverAPath) {
  EXPECT_EQ(find_time_zone("america/new_york"), "America/New_York");
  EXPECT_EQ(find_time_zone("utc"), "UTC");
  const auto refusal = [](const char* name) {
    return thrown<UsageError>([&] { find_time_zone(name); });
  };
  EXPECT_EQ(refusal("Berlin"), "unknown time zone; did you mean Europe/Berlin?");
  for (const char* name : {"/usr/share/zoneinfo/UTC", "../zoneinfo/UTC", "Europe/../UTC", "Europe",
                           "localtime", "zone.tab", "UTC+2", "right/UTC"}) {
    EXPECT_TRUE(refusal(name).starts_with("unknown time zone; ")) << name;
  }
}

}  // namespace
}  // namespace saccade::track
