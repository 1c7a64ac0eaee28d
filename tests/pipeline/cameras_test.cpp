#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "pipeline/camera_rig.h"

namespace saccade::pipeline {
namespace {

using namespace std::chrono_literals;
using result::SourceState;

std::vector<SourceOptions> cameras(int count) {
  std::vector<SourceOptions> sources;
  sources.reserve(count);
  for (int number = 0; number < count; ++number) {
    sources.push_back(CameraRig::camera(number));
  }
  return sources;
}

void pace(CameraRig& rig) {
  rig.on_decode = [](int, int) { std::this_thread::sleep_for(200us); };
}

void wait_for_more(CameraRig& rig, int frames) {
  const int wanted = rig.delivered + frames;
  ASSERT_TRUE(eventually([&] { return rig.delivered >= wanted; }));
}

void expect_accounted_for(const CameraRig& rig) {
  for (const auto& [id, history] : rig.histories) {
    ASSERT_TRUE(history.end) << history.name;
    const result::FrameCounts counts = history.end->counts.value();
    EXPECT_TRUE(history.in_order) << history.name;
    EXPECT_EQ(counts.analysed, std::ssize(history.frames));
    EXPECT_EQ(history.end->frames, counts.analysed);
    EXPECT_EQ(counts.received, counts.analysed + counts.skipped + counts.dropped);
  }
  EXPECT_EQ(rig.live_frames.now(), 0);
}

TEST(Cameras, KeepTheirOrderAndTheirCountsThroughAnyChanges) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    CameraRig rig;
    pace(rig);
    rig.lanes = static_cast<int>(1 + random() % 3);
    rig.settings.max_lag = std::chrono::microseconds(random() % 2000);
    rig.on_detect = [](std::span<const InferenceRequest> frames) {
      std::this_thread::sleep_for(std::chrono::microseconds(frames[0].picture.height * 7919 % 900));
    };
    const std::unique_ptr<Pipeline> pipeline = rig.start(cameras(3));
    pipeline->keep_running();
    for (int step = 0; step < 20; ++step) {
      std::vector<SourceOptions> sources = cameras(static_cast<int>(random() % 6));
      for (SourceOptions& source : sources) {
        source.fps = random() % 4 == 0 ? 1 : 0;
      }
      pipeline->set_sources(sources);
      if (step % 5 == 1) {
        pipeline->swap_routings({{.detectors = {rig.detector("swapped")}}});
      } else if (step % 5 == 3) {
        pipeline->configure(rig.settings, {rig.context("moved")});
      }
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 3000));
      pipeline->release_unused();
      EXPECT_EQ(pipeline->sources().size(), sources.size());
    }
    pipeline->finish();
    expect_accounted_for(rig);
    const Statistics statistics = pipeline->statistics();
    EXPECT_EQ(statistics.camera_frames.received, rig.decoded);
    EXPECT_EQ(statistics.batches.frames, rig.delivered);
  }
}

TEST(Cameras, OnlyThoseThatChangedAreRestarted) {
  CameraRig rig;
  pace(rig);
  std::vector<SourceOptions> sources = cameras(3);
  const std::unique_ptr<Pipeline> pipeline = rig.start(sources);
  EXPECT_FALSE(pipeline->set_sources(sources));
  sources[1].fps = 5;
  sources[2] = CameraRig::camera(7);
  EXPECT_TRUE(pipeline->set_sources(sources));
  ASSERT_TRUE(eventually([&] {
    const Statistics statistics = pipeline->statistics();
    return statistics.delivered.stopped == 2 && statistics.cameras_running == 3;
  }));
  pipeline->finish();
  std::vector<std::string> ends;
  ends.reserve(rig.histories.size());
  for (const auto& [id, history] : rig.histories) {
    ends.push_back(history.name + " " + history.end->cause);
  }
  EXPECT_EQ(ends, (std::vector<std::string>{"0 interrupted", "1 its settings changed", "2 removed",
                                            "1 interrupted", "7 interrupted"}));
}

TEST(Cameras, LoseNoFrameToAModelSwap) {
  CameraRig rig;
  rig.when_full = WhenFull::wait;
  const std::unique_ptr<Pipeline> pipeline = rig.start(cameras(3));
  for (const char* model : {"1", "2", "3"}) {
    wait_for_more(rig, 100);
    pipeline->swap_routings({{.detectors = {rig.detector(model)}}});
  }
  wait_for_more(rig, 100);
  pipeline->finish();
  std::set<std::string> used;
  for (const auto& [id, history] : rig.histories) {
    EXPECT_TRUE(history.frames.empty() || history.frames.back() + 1 == std::ssize(history.frames));
    EXPECT_TRUE(std::ranges::is_sorted(history.models));
    used.insert(history.models.begin(), history.models.end());
  }
  EXPECT_EQ(used.size(), 4);
  expect_accounted_for(rig);
}

TEST(Cameras, MoveBetweenRunnersThatComeAndGoWithNoRestartAndNoFrameLost) {
  CameraRig rig;
  rig.when_full = WhenFull::wait;
  std::vector<SourceOptions> sources = cameras(4);
  const std::unique_ptr<Pipeline> pipeline = rig.start(sources);
  const std::vector detectors{rig.detector("0"), rig.detector("1"), rig.detector("2"),
                              rig.detector("3")};
  std::vector<std::vector<std::string>> expected(sources.size(), {"0"});
  std::mt19937 random(1);
  // Of more frames than can be in flight, one was submitted since.
  const auto wait_for_each = [&] {
    const std::vector<SourceStatus> before = pipeline->sources();
    ASSERT_TRUE(eventually([&] {
      return std::ranges::equal(before, pipeline->sources(), [](const auto& then, const auto& now) {
        return now.frames.analysed > then.frames.analysed + CameraSource::most_in_flight;
      });
    }));
  };
  for (int step = 0; step < 15; ++step) {
    wait_for_each();
    ModelRouting routing{.detectors = {detectors[0]}};
    Assignments assignments{{SourceModel{}, Assignment{}}};
    for (std::size_t index = 0; index < sources.size(); ++index) {
      const std::size_t chosen = random() % 4;
      sources[index].model.edit().name = chosen == 0 ? "" : std::to_string(chosen);
      if (assignments.try_emplace(sources[index].model, Assignment{routing.detectors.size()})
              .second) {
        routing.detectors.push_back(detectors[chosen]);
      }
      if (expected[index].back() != std::to_string(chosen)) {
        expected[index].push_back(std::to_string(chosen));
      }
    }
    routing.assignments = std::make_shared<const Assignments>(assignments);
    pipeline->swap_routings({routing}, [&] { pipeline->set_sources(sources); });
  }
  wait_for_each();
  pipeline->finish();
  ASSERT_EQ(rig.histories.size(), sources.size());
  for (auto& [id, history] : rig.histories) {
    EXPECT_EQ(history.frames.back() + 1, std::ssize(history.frames));
    history.models.erase(std::ranges::unique(history.models).begin(), history.models.end());
    EXPECT_EQ(history.models, expected[id]);
  }
  expect_accounted_for(rig);
}

TEST(Cameras, ShowADeliveryThatHangs) {
  CameraRig rig;
  rig.length = 1;
  std::atomic<bool> stuck = true;
  rig.on_write = [&](const result::FrameResult&) { eventually([&] { return !stuck; }); };
  const std::unique_ptr<Pipeline> pipeline = rig.start(cameras(1));
  EXPECT_TRUE(eventually([&] { return pipeline->longest_dispatch() > 50ms; }));
  stuck = false;
  EXPECT_TRUE(eventually([&] { return pipeline->longest_dispatch() == 0ms; }));
}

TEST(Cameras, NeverWaitForAStalledLaneOrSinkAndHoldFewFrames) {
  for (const bool in_sink : {false, true}) {
    CameraRig rig;
    rig.length = 2000;
    const auto stall = [&] { eventually([&] { return rig.decoded == 2 * rig.length; }); };
    rig.on_write = [&](const result::FrameResult&) { in_sink ? stall() : void(); };
    rig.on_detect = [&](std::span<const InferenceRequest>) { in_sink ? void() : stall(); };
    const std::unique_ptr<Pipeline> pipeline = rig.start(cameras(2));
    pipeline->wait();
    expect_accounted_for(rig);
    EXPECT_LE(rig.live_frames.peak(), 2 * (CameraSource::most_in_flight + 1));
    EXPECT_GT(pipeline->statistics().camera_frames.dropped, 3900);
    // With room to wait in, it is the oldest that go.
    EXPECT_TRUE(in_sink || rig.histories.at(0).frames.back() == rig.length - 1);
  }
}

TEST(Cameras, EndOnceTheyHaveGivenTheirMaxFrames) {
  CameraRig rig;
  pace(rig);
  std::vector<SourceOptions> sources = cameras(1);
  sources[0].max_frames = 7;
  rig.start(sources)->wait();
  EXPECT_EQ(rig.histories.at(0).end->state, SourceState::done);
  EXPECT_EQ(rig.histories.at(0).frames.size(), 7);
  expect_accounted_for(rig);
}

TEST(Cameras, GoToTheDeviceWithTheLeastLoad) {
  CameraRig rig;
  // Without a frame, each is taken for 1080p at 30 frames a second.
  std::atomic<bool> released = false;
  rig.length = 1;
  rig.on_decode = [&](int, int) { eventually([&] { return released.load(); }); };
  std::vector<SourceOptions> sources = cameras(6);
  for (int light = 1; light <= 3; ++light) {
    sources[light].camera.keyframes_only = true;
  }
  const std::unique_ptr<Pipeline> pipeline = rig.start(sources, 2);
  released = true;
  pipeline->wait();
  std::string contexts;
  for (const auto& [id, history] : rig.histories) {
    contexts += history.models.at(0);
  }
  EXPECT_EQ(contexts, "011110");
}

TEST(Cameras, AllFailWithTheCauseWhenTheDeviceDoes) {
  CameraRig rig;
  pace(rig);
  rig.on_detect = [](std::span<const InferenceRequest> frames) {
    if (frames[0].picture.height > 20) {
      throw Error("an illegal memory access");
    }
  };
  const std::unique_ptr<Pipeline> pipeline = rig.start(cameras(3));
  pipeline->keep_running();
  pipeline->wait();
  EXPECT_EQ(pipeline->engine_fault(), "the detector failed: an illegal memory access");
  EXPECT_EQ(pipeline->statistics().delivered.failed, 3);
  expect_accounted_for(rig);
}

TEST(Cameras, ShowHowLongALaneHasHeldItsBatch) {
  CameraRig rig;
  rig.length = 1;
  std::atomic<bool> released = false;
  rig.on_detect = [&](std::span<const InferenceRequest>) {
    eventually([&] { return released.load(); });
  };
  const std::unique_ptr<Pipeline> pipeline = rig.start(cameras(1));
  EXPECT_TRUE(eventually([&] { return pipeline->longest_turn() > 20ms; }));
  released = true;
  pipeline->wait();
  EXPECT_EQ(pipeline->longest_turn(), 0ms);
}

}  // namespace
}  // namespace saccade::pipeline
