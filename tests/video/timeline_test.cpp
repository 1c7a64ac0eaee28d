#include "video/timeline.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <vector>

namespace saccade::video {
namespace {

using Times = std::vector<double>;

struct Stream {
  double frame_rate = 0;
  bool clock_may_jump = false;
};

Times place_all(Stream stream, const std::vector<std::optional<double>>& stamps,
                bool in_order = true) {
  Timeline timeline;
  timeline.begin_stream(stream.frame_rate, stream.clock_may_jump);
  Times times;
  times.reserve(stamps.size());
  for (const std::optional<double>& stamp : stamps) {
    times.push_back(timeline.place({.shown = stamp, .in_order = in_order}));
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

TEST(Timeline, GainsNoTimeFromStampsThatDipOrRepeat) {
  const Times even{0, 1, 2, 3, 4, 5, 6};
  EXPECT_EQ(place_all({1, true}, {50, 51, 20, 53, 54, 7, 56}), even);
  EXPECT_EQ(place_all({1, true}, {50, 51, 20, 21, 22, 55, 56}), even);
  EXPECT_EQ(place_all({1, true}, {50, 50, 50, 53, 53, 53, 56}), even);
}

TEST(Timeline, LearnsTheRateOfSparseStampsWhateverTheStreamStates) {
  std::mt19937 random(4);
  for (const double stated : {0.0, 4.0, 10.0, 60.0}) {
    Timeline timeline;
    timeline.begin_stream(stated, true);
    for (int frame = 0, next_stamp = 0; frame < 1000; ++frame) {
      const double truth = frame / 10.0 + (frame >= 500 ? 60 : 0);  // With one real gap.
      const bool is_stamped = frame == next_stamp || frame == 500;
      next_stamp += frame == next_stamp ? 2 + static_cast<int>(random() % 5) : 0;
      const double time = timeline.place({is_stamped ? std::optional(truth + 7) : std::nullopt});
      ASSERT_NEAR(time, truth, frame < 20 ? 1 : 1e-6) << "frame " << frame << " at " << stated;
    }
  }
}

TEST(Timeline, FollowsBFramesAndJoinsThePassesOfAFile) {
  EXPECT_EQ(place_all({1, true}, {100, 104, 102, 101, 103, 150}, false),
            (Times{0, 4, 2, 1, 3, 50}));
  EXPECT_EQ(place_all({1, true}, {50, 51, 52, 47, 48}, false), (Times{0, 1, 2, 3, 4}));
  Timeline timeline;
  for (const double start : {0.0, 0.4}) {
    timeline.begin_stream(0, false);
    for (const double stamp : {1.0, 1.3, 1.1, 1.2}) {
      EXPECT_NEAR(timeline.place({.shown = stamp, .in_order = false}), start + stamp - 1, 1e-9);
    }
  }
}

TEST(Timeline, NeverPutsAFrameInOrderBeforeAnyEarlierOne) {
  std::mt19937 random(1);
  for (const bool live : {false, true}) {
    Timeline timeline;
    double latest = -1;
    double stamp = 0;
    double arrival = 0;
    for (int step = 0; step < 20000; ++step) {
      if (step % 500 == 0) {
        timeline.begin_stream(static_cast<double>(random() % 60), true);
      }
      stamp += (static_cast<double>(random() % 100) - 40) * (random() % 50 == 0 ? 10 : 0.002);
      arrival += static_cast<double>(random() % 4) * 0.03;
      const bool in_order = random() % 3 == 0;
      const double time =
          timeline.place({random() % 20 == 0 ? std::nullopt : std::optional(stamp), stamp, in_order,
                          live ? std::optional(arrival) : std::nullopt});
      ASSERT_TRUE(std::isfinite(time) && (!in_order || time > latest)) << step;
      latest = std::max(latest, time);
    }
  }
}

// A camera that films each frame at the time given to these two.
struct LiveCamera {
  const char* name = "";
  std::function<double(double)> stamp = [](double time) { return time; };
  std::function<double(double)> arrival = [](double time) { return time; };
};

// The times of two minutes of frames, in the order of display.
Times watch(const LiveCamera& camera, int rate, bool states_rate, int b_frames = 0) {
  Timeline timeline;
  timeline.begin_stream(states_rate ? rate : 0, true);
  Times times(120 * rate + 1);
  double arrival = -1e9;
  for (int sent = 0; sent < std::ssize(times); ++sent) {
    const int shown = sent == 0 ? 0 : (sent - 1) % (b_frames + 1) == 0 ? sent + b_frames : sent - 1;
    arrival = std::max(arrival, camera.arrival(static_cast<double>(sent) / rate));
    times[shown] = timeline.place({.shown = 4000 + camera.stamp(static_cast<double>(shown) / rate),
                                   .in_order = sent == 0,
                                   .arrival = 70000 + arrival});
  }
  return times;
}

// The furthest that the time between two frames is from the truth.
double worst_span(const Times& times, int rate, int from_second, int frames) {
  double worst = 0;
  for (int frame = from_second * rate; frame + frames < std::ssize(times); ++frame) {
    worst = std::max(worst, std::abs(times[frame + frames] - times[frame] - 1.0 * frames / rate));
  }
  return worst;
}

TEST(LiveTimeline, LeavesFramesEvenlySpacedThroughJitterAndBursts) {
  std::mt19937 random(5);
  const auto jitter = [&](double most) {
    return [&random, most](double time) {
      return time + std::uniform_real_distribution(0.0, most)(random);
    };
  };
  const std::vector<LiveCamera> cameras{
      {.name = "jitter", .arrival = jitter(0.08)},
      {.name = "heavy jitter", .arrival = jitter(0.25)},
      {.name = "a backlog", .arrival = [](double time) { return std::max(time / 1000, time - 8); }},
      {.name = "bursts", .arrival = [](double time) { return std::floor(time); }},
      {.name = "long bursts", .arrival = [](double time) { return std::floor(time / 4) * 4; }},
      {.name = "stalls",
       .arrival =
           [](double time) { return std::fmod(time, 20) > 13 ? std::ceil(time / 20) * 20 : time; }},
      {.name = "a slow catch-up",
       .arrival = [](double time) { return time > 10 && time < 20 ? 10 + time / 2 : time; }},
  };
  for (const LiveCamera& camera : cameras) {
    for (const int rate : {5, 10, 30}) {
      for (const bool states_rate : {true, false}) {
        EXPECT_LT(worst_span(watch(camera, rate, states_rate), rate, 0, 1), 1e-6)
            << camera.name << " at " << rate;
      }
    }
    EXPECT_LT(worst_span(watch(camera, 25, true, 3), 25, 0, 1), 0.01)
        << camera.name << " with B-frames";
  }
}

std::vector<LiveCamera> faulty_clocks() {
  std::vector<LiveCamera> cameras{
      {"stuck", [](double) { return 0.0; }},
      {"backwards", [](double time) { return -time; }},
      {"whole seconds", [](double time) { return std::floor(time); }},
      {"dips", [](double time) { return time - (std::fmod(time, 2.5) > 2.3 ? 3.3 : 0); }},
      {"spikes", [](double time) { return time + (std::fmod(time, 2.5) > 2.3 ? 3.3 : 0); }},
      {"leaps ahead", [](double time) { return time + std::floor(time / 3) * 5; }},
      {"leaps by days", [](double time) { return time + std::floor(time / 7) * 1e5; }},
      {"leaps back", [](double time) { return std::fmod(time, 4); }},
  };
  for (const double speed : {0.01, 0.09, 0.5, 0.9, 0.99, 1.01, 1.1, 2.0, 10.5, 90.0}) {
    cameras.push_back({"another speed", [speed](double time) { return time * speed; }});
  }
  return cameras;
}

TEST(LiveTimeline, KeepsToTheArrivalClockWhateverTheCamerasDoes) {
  std::mt19937 random(6);
  for (LiveCamera camera : faulty_clocks()) {
    camera.arrival = [&](double time) {
      return time + std::uniform_real_distribution(0.0, 0.05)(random);
    };
    for (const int rate : {5, 10, 30}) {
      for (const bool states_rate : {true, false}) {
        SCOPED_TRACE(testing::Message() << camera.name << " " << camera.stamp(1) << " at " << rate
                                        << " " << states_rate);
        const Times times = watch(camera, rate, states_rate);
        // The first few may pass for the frames that are shown before an open group's keyframe.
        EXPECT_TRUE(std::is_sorted(times.begin() + 20, times.end()));
        EXPECT_NEAR(times[8 * rate], 8, 0.8);
        EXPECT_NEAR(times.back(), 120, 0.8);
        EXPECT_LT(worst_span(times, rate, 8, 10 * rate), 0.9);
      }
    }
  }
}

TEST(LiveTimeline, SpacesFramesEvenlyOnceItKnowsTheSpeedOfTheCamerasClock) {
  std::mt19937 random(7);
  for (const double speed : {0.09, 0.5, 2.0, 10.5}) {
    const LiveCamera camera{
        "", [&](double time) { return time * speed; },
        [&](double time) { return time + std::uniform_real_distribution(0.0, 0.15)(random); }};
    EXPECT_LT(worst_span(watch(camera, 25, true), 25, 10, 1), 0.025) << speed;
    EXPECT_LT(worst_span(watch(camera, 25, true, 3), 25, 10, 1), 0.025) << speed;
  }
}

TEST(LiveTimeline, FollowsAClockThatChangesItsSpeed) {
  for (const double speed : {0.25, 0.5, 3.0}) {
    const Times times = watch(
        {"", [&](double time) { return std::min(time, 60.0) + std::max(time - 60, 0.0) * speed; }},
        10, true);
    EXPECT_LT(worst_span(times, 10, 0, 100), 2.5) << speed;
    EXPECT_NEAR(times[700], 70, 0.5) << speed;
  }
}

TEST(LiveTimeline, AdvancesByTheRealGapAcrossConnectionsAndGainsNothingFromTheirBacklogs) {
  Timeline timeline;
  for (int connection = 0; connection < 100; ++connection) {
    timeline.begin_stream(10, true);
    for (int frame = 0; frame < 50; ++frame) {
      const double arrival = connection * 600 + std::max(frame / 10.0 - 2, 0.0);
      ASSERT_NEAR(timeline.place({.shown = frame / 10.0, .arrival = arrival}),
                  connection * 600 + frame / 10.0, 1e-6);
    }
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
