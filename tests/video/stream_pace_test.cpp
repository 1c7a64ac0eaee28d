#include "video/network/stream_pace.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

namespace saccade::video {
namespace {

// Of video at 25 frames a second, whose frames arrive at the times that the function gives.
std::optional<Speed> judge(const std::function<double(double)>& arrival, double seconds = 600) {
  PaceTrial trial;
  double now = 0;
  for (int frame = 0; frame < seconds * 25; ++frame) {
    now = std::max(now, arrival(frame / 25.0));
    if (const std::optional<Speed> speed = trial.add(1000 + frame / 25.0, now)) {
      return speed;
    }
  }
  return std::nullopt;
}

TEST(PaceTrial, KnowsACameraWhateverItsBacklogFragmentsAndJitter) {
  std::mt19937 random(1);
  const auto up_to = [&](double most) { return std::uniform_real_distribution(0.0, most)(random); };
  for (int round = 0; round < 300; ++round) {
    const double backlog = round % 2 == 0 ? 0 : up_to(20);
    const double fragment = round % 3 == 0 ? 0.04 + up_to(4) : 0.04;
    const double jitter = up_to(0.3);
    const auto arrival = [&](double time) {
      return std::ceil(time / fragment) * fragment - backlog + up_to(jitter);
    };
    ASSERT_EQ(judge(arrival), Speed::real_time) << backlog << ' ' << fragment << ' ' << jitter;
  }
}

TEST(PaceTrial, KnowsADownloadByItsSpeed) {
  for (const double speed : {2.0, 5.0, 1000.0}) {
    EXPECT_EQ(judge([&](double time) { return time / speed; }), Speed::faster) << speed;
  }
  EXPECT_EQ(judge([](double time) { return time * 3; }), Speed::slower);
}

TEST(PaceTrial, DoesNotTakeOnePauseInADownloadForRealTime) {
  EXPECT_EQ(judge([](double time) { return time < 2 ? 0 : 2; }, 4), std::nullopt);
}

TEST(PaceTrial, TakesAStreamWithoutTimestampsForLiveOnceItGoesOn) {
  PaceTrial trial;
  EXPECT_EQ(trial.add({}, 0), std::nullopt);
  EXPECT_EQ(trial.add({}, 1), std::nullopt);
  EXPECT_EQ(trial.add({}, 2), Speed::real_time);
}

TEST(Pace, TellsBurstsFromFramesThatAreFarApart) {
  Pace fragments;
  Pace sparse;
  for (int frame = 0; frame < 100; ++frame) {
    fragments.add(frame / 25.0, std::floor(frame / 25.0));
    sparse.add(frame, frame);
  }
  EXPECT_TRUE(fragments.comes_in_bursts());
  EXPECT_FALSE(sparse.comes_in_bursts());
}

TEST(Pace, CountsNeitherLeapsNorReorderedFrames) {
  Pace pace;
  for (const double stamp : {0, 3, 1, 2, 4, 5000, 5001, 7, 8}) {
    pace.add(stamp, 0);
  }
  EXPECT_EQ(pace.video(), 6);
}

}  // namespace
}  // namespace saccade::video
