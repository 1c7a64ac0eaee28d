#include "video/camera/camera_timing.h"

#include <gtest/gtest.h>

#include <set>

namespace saccade::video {
namespace {

TimePoint at(double seconds) {
  return later(TimePoint(), Seconds(seconds));
}

TEST(Backoff, DoublesWithJitterAndResetsOnlyAfterAHealthyWhile) {
  std::set<double> first_waits;
  for (int seed = 1; seed <= 50; ++seed) {
    Backoff backoff(0.5, 30, seed * 7919);
    for (const double least : {0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 20.0, 20.0, 20.0}) {
      const double wait = backoff.after(Seconds(5)).count();
      EXPECT_GE(wait, least);
      EXPECT_LE(wait, least * 1.5);
    }
    first_waits.insert(backoff.after(Seconds(30)).count());
  }
  EXPECT_EQ(first_waits.size(), 50);
  EXPECT_LE(*first_waits.rbegin(), 0.75);
  EXPECT_EQ(Backoff(2, 2, 1).after({}).count(), 2);
}

TEST(Pacer, DoesNotDriftNorRushAfterALongDelay) {
  Pacer pacer;
  const auto due = [&](double time, double now) {
    return Seconds(pacer.due(time, 0.04, 1, at(now)).time_since_epoch()).count();
  };
  for (int frame = 0; frame < 1000; ++frame) {
    EXPECT_NEAR(due(frame % 30 * 0.04, frame == 0 ? 0 : frame * 0.04 + 0.01), frame * 0.04, 1e-5);
  }
  EXPECT_NEAR(due(0.40, 100), 100, 1e-6);
  EXPECT_NEAR(due(0.44, 100), 100.04, 1e-6);
}

}  // namespace
}  // namespace saccade::video
