#include "base/encoding/time_text.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "base/encoding/json.h"

namespace saccade {
namespace {

using namespace std::chrono;

TEST(TimeText, APositionIsTheSameNumberInEachOfItsForms) {
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    const auto whole = random() % 100'000;
    const auto hundredths = random() % 100;
    const std::string last = fmt::format("{:02}.{:02}", whole % 60, hundredths);
    const double expected = static_cast<double>(100 * whole + hundredths) / 100;
    for (const std::string& text :
         {fmt::format("{}.{:02}", whole, hundredths), fmt::format("{}:{}", whole / 60, last),
          fmt::format("{}:{:02}:{}", whole / 3600, whole / 60 % 60, last)}) {
      ASSERT_EQ(parse_seconds(text), expected) << text;
    }
  }
}

TEST(TimeText, OtherTextIsNoPosition) {
  for (const char* text : {"", ":", ".", "1:", ":30", "-1", "1:-5", "1:60", "1:60:00", "1.5:00",
                           "1:00:00:00", "1.2.3", "1,5", "90s", "inf", "nan", "1000000001"}) {
    EXPECT_FALSE(parse_seconds(text)) << text;
  }
}

TEST(TimeText, ATimeIsReadAsItIsWritten) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 1000; ++round) {
    const system_clock::time_point time(microseconds(random() % 7'000'000'000'000'000));
    std::string text;
    append_time(text, time);
    ASSERT_EQ(parse_time(text), time) << text;
  }
}

TEST(TimeText, ATimeNeedsItsOffset) {
  for (const char* text : {"2026-05-04T14:00:00Z", "2026-05-04t14:00:00z",
                           "2026-05-04 16:00:00+02:00", "2026-05-03T23:30:00-1430"}) {
    EXPECT_EQ(parse_time(text), sys_days(2026y / 5 / 4) + 14h) << text;
  }
  for (const char* text : {"", "now", "2026-05-04", "2026-05-04T14:00:00", "2026-02-30T14:00:00Z",
                           "2026-05-04T25:00:00Z", "2026-05-04T14:00:00Z!", "1904-01-01T00:00:00Z",
                           "9999-01-01T00:00:00Z"}) {
    EXPECT_FALSE(parse_time(text)) << text;
  }
}

}  // namespace
}  // namespace saccade
