#include "video/timeline.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <vector>

namespace saccade::video {
namespace {

using Times = std::vector<double>;

Times place_all(Timeline timeline, const std::vector<std::optional<double>>& stamps) {
  Times times;
  times.reserve(stamps.size());
  for (const std::optional<double>& stamp : stamps) {
    times.push_back(timeline.place(stamp));
  }
  return times;
}

TEST(Timeline, KeepsTheStreamsOwnGapsFromZero) {
  EXPECT_EQ(place_all({4, false}, {-1, -0.5, 7, 9999}), (Times{0, 0.5, 8, 10000}));
}

TEST(Timeline, FillsInMissingStamps) {
  EXPECT_EQ(place_all({4, false}, {{}, {}, 50, 51, {}, 52}), (Times{0, 0.25, 0.5, 1.5, 1.75, 2.5}));
}

TEST(Timeline, CarriesOnFromAClockThatJumps) {
  EXPECT_EQ(place_all({4, true}, {8, 9, 2, 3, 3, 95000, 95001}),
            (Times{0, 1, 1.25, 2.25, 2.5, 2.75, 3.75}));
}

TEST(Timeline, RisesWhateverTheStamps) {
  std::mt19937 random(2);
  Timeline timeline(0, true);
  double last = -1;
  for (int index = 0; index < 10000; ++index) {
    const double stamp = 95000 + static_cast<double>(random() % 50) / 30;
    const double seconds = timeline.place(random() % 5 == 0 ? std::nullopt : std::optional(stamp));
    ASSERT_GT(seconds, last);
    last = seconds;
  }
}

TEST(RateLimit, DoesNotDriftOverAnHour) {
  std::mt19937 random(3);
  for (const double source : {25.0, 30000 / 1001.0, 60.0}) {
    const double fps = std::uniform_real_distribution(0.1, source)(random);
    RateLimit limit(fps);
    int kept = 0;
    for (int index = 0; index < 3600 * source; ++index) {
      kept += limit.admit(index / source) ? 1 : 0;
    }
    EXPECT_NEAR(kept, 3600 * fps, 1.5) << fps << " of " << source;
  }
}

TEST(RateLimit, KeepsEveryFrameAtTheSourcesRateThoughTimesAreRounded) {
  RateLimit limit(30);
  for (int index = 0; index < 300; ++index) {
    ASSERT_TRUE(limit.admit(std::round(index * 1000 / 30.0) / 1000)) << index;
  }
}

TEST(RateLimit, DoesNotCatchUpAfterAGap) {
  RateLimit limit(1);
  EXPECT_TRUE(limit.admit(0));
  EXPECT_TRUE(limit.admit(60));
  EXPECT_FALSE(limit.admit(60.1));
}

}  // namespace
}  // namespace saccade::video
