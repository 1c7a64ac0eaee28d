#include <gtest/gtest.h>

#include <latch>
#include <numeric>
#include <random>

#include "pipeline/rig.h"
#include "pipeline/sources/rate_warning.h"

namespace saccade::pipeline {
namespace {

using namespace std::chrono_literals;
using result::SourceState;

std::vector<int> first(std::int64_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

void expect_complete(Rig& rig, std::size_t id) {
  EXPECT_EQ(rig.written[id], first(rig.lengths[id])) << "source " << id;
  EXPECT_EQ(rig.ends.at(id).state, SourceState::done);
  EXPECT_EQ(rig.ends.at(id).frames, rig.lengths[id]);
}

void dawdle(std::size_t seed) {
  const std::size_t mixed = seed * 2654435761U >> 8;
  if (mixed % 3 == 0) {
    std::this_thread::sleep_for(std::chrono::microseconds(mixed % 400));
  }
}

void randomise(Rig& rig, unsigned seed) {
  std::mt19937 random(seed);
  rig.lengths.resize(1 + random() % 12);
  for (int& length : rig.lengths) {
    length = static_cast<int>(random() % 40);
  }
  rig.sizes = {1, static_cast<int>(2 + random() % 8)};
  rig.lanes = static_cast<int>(1 + random() % 4);
  rig.limits = {static_cast<int>(1 + random() % 6), std::chrono::microseconds(random() % 1000)};
  rig.needs_pictures = random() % 2 == 0;
  rig.on_decode = [=](int source, int index) { dawdle(seed + 31 * source + index); };
  rig.on_detect = [=](std::span<const InferenceRequest> frames) {
    dawdle(seed + frames[0].picture.height);
  };
}

TEST(Pipeline, GivesAFileThatIsBeingReadItsNewTagsAndRulesWithoutStartingAgain) {
  Rig rig;
  rig.lengths = {300};
  std::latch reached(1);
  std::latch edited(1);
  rig.on_decode = [&](int, int index) {
    if (index == 200) {
      reached.count_down();
      edited.wait();
    }
  };
  std::shared_ptr<const result::Source> last;
  rig.on_write = [&](const result::FrameResult& result) { last = result.source; };
  const std::unique_ptr<Pipeline> pipeline = rig.start();
  reached.wait();
  std::vector<SourceOptions> sources = rig.sources;
  sources[0].tags = result::Tags{{"floor", "2"}};
  sources[0].rules.edit().lines = {{.name = "gate", .from = {0.5, 0}, .to = {0.5, 1}}};
  EXPECT_TRUE(pipeline->set_sources(sources));
  edited.count_down();
  ASSERT_TRUE(pipeline->wait_for(60s));
  EXPECT_EQ(last->tags, *sources[0].tags);
  EXPECT_EQ(last->rules, *sources[0].rules);

  sources[0].tags.edit().clear();
  pipeline->set_sources(sources);
  pipeline->finish();
  expect_complete(rig, 0);
  EXPECT_EQ(pipeline->statistics().sources, 1);
}

TEST(RateWarning, IsForRulesThatGetTooFewFrames) {
  const result::RuleOptions line{.lines = {{.name = "gate"}}};
  const result::RuleOptions zone{.zones = {{.name = "porch"}}};
  const result::RuleOptions bay{.zones = {{.name = "bay", .dwell = 60}}};
  for (const auto& [rules, fps, warns] : {std::tuple{line, 0.0, false},
                                          {line, 5, false},
                                          {line, 2, true},
                                          {zone, 1, true},
                                          {bay, 0.2, false},
                                          {bay, 0.02, true},
                                          {{}, 0.1, false}}) {
    EXPECT_EQ(rate_warning({.fps = fps, .rules = rules}).has_value(), warns) << fps;
  }
  EXPECT_TRUE(rate_warning({.camera = {.keyframes_only = true}, .rules = line}));
  EXPECT_FALSE(rate_warning({.camera = {.keyframes_only = true}, .rules = bay}));
}

TEST(Pipeline, DeliversEveryFrameInOrderWithinItsBoundsWhateverTheTiming) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Rig rig;
    randomise(rig, seed);
    const Statistics statistics = rig.run();
    for (std::size_t id = 0; id < rig.lengths.size(); ++id) {
      expect_complete(rig, id);
    }
    const int open = rig.limits.open_sources;
    EXPECT_LE(rig.open_readers.peak(), open);
    EXPECT_LE(rig.live_frames.peak(), frames_in_flight(rig, open) + open);
    EXPECT_EQ(rig.live_frames.now(), 0);
    EXPECT_EQ(statistics.delivered.frames, rig.decoded);
    EXPECT_EQ(statistics.batches.frames, rig.decoded);
    EXPECT_EQ(statistics.progress, 1);
  }
}

TEST(Pipeline, LeavesNoGapWhenStoppedOrBrokenAtAnyMoment) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const bool breaks = seed % 2 == 0;
    Rig rig;
    randomise(rig, seed);
    rig.lengths[0] = 1'000'000;
    std::atomic<unsigned> batches = 0;
    rig.on_detect = [&](std::span<const InferenceRequest>) {
      const unsigned batch = batches++;
      dawdle(seed + batch);
      if (breaks && batch == seed / 2) {
        throw Error("the card fell off the bus");
      }
    };
    const std::unique_ptr<Pipeline> pipeline = rig.start();
    ASSERT_TRUE(eventually([&] { return batches > seed / 2; }));
    if (!breaks) {
      pipeline->stop();
    }
    pipeline->wait();
    for (const auto& [id, end] : rig.ends) {
      EXPECT_EQ(rig.written[id], first(end.frames));
      EXPECT_TRUE(end.state != SourceState::done || end.frames == rig.lengths[id]);
    }
    EXPECT_EQ(rig.ends.at(0).state, breaks ? SourceState::failed : SourceState::stopped);
    EXPECT_EQ(rig.ends.at(0).cause,
              breaks ? "the detector failed: the card fell off the bus" : "interrupted");
    const Statistics statistics = pipeline->statistics();
    EXPECT_EQ(statistics.engine_failed, breaks);
    EXPECT_TRUE(breaks || statistics.delivered.frames == statistics.batches.frames);
    EXPECT_EQ(rig.live_frames.now(), 0);
  }
}

// Returns how many frames had been decoded while the sink took none.
int decoded_behind_a_stalled_sink(Rig& rig, int at_least) {
  std::atomic<bool> released = false;
  rig.on_write = [&](const result::FrameResult&) { eventually([&] { return released.load(); }); };
  const std::unique_ptr<Pipeline> pipeline = rig.start();
  EXPECT_TRUE(eventually([&] { return rig.decoded >= at_least; }));
  std::this_thread::sleep_for(30ms);
  const int decoded = rig.decoded;
  EXPECT_TRUE(
      eventually([&] { return rig.live_frames.now() == (rig.needs_pictures ? decoded : 0); }));
  released = true;
  pipeline->wait();
  for (std::size_t id = 0; id < rig.lengths.size(); ++id) {
    expect_complete(rig, id);
  }
  return decoded;
}

TEST(Pipeline, AStalledSinkHoldsFilesBackAndLosesNothing) {
  for (const bool pictures : {false, true}) {
    Rig rig;
    rig.lengths = {500, 500, 500};
    rig.needs_pictures = pictures;
    EXPECT_LE(decoded_behind_a_stalled_sink(rig, 20), frames_in_flight(rig, 3) + 3);
  }
}

TEST(Pipeline, AStalledSinkHoldsBackAFolderOfPicturesToo) {
  Rig rig;
  rig.lengths.assign(500, 1);
  EXPECT_LE(decoded_behind_a_stalled_sink(rig, 8), frames_in_flight(rig, 4) + 4);
}

TEST(Pipeline, KeepsFewerFramesInFlightWhenTheyAreLarge) {
  Rig rig;
  rig.lengths = {100};
  rig.limits.frame_bytes = 3 * Rig::frame_bytes;
  EXPECT_EQ(decoded_behind_a_stalled_sink(rig, 3), 3);
}

TEST(Pipeline, OneFileFillsEveryLaneWithFullBatches) {
  Rig rig;
  rig.lengths = {200};
  rig.sizes = {1, 8};
  rig.lanes = 3;
  rig.limits.max_wait = 1h;
  Gauge full_batches;
  rig.on_detect = [&](std::span<const InferenceRequest> frames) {
    if (frames.size() == 8) {
      full_batches.add(1);
      eventually([&] { return full_batches.peak() == 3; });
      full_batches.add(-1);
    } else {
      eventually([&] { return rig.decoded >= 40; });
    }
  };
  rig.run();
  EXPECT_EQ(full_batches.peak(), 3);
  expect_complete(rig, 0);
}

TEST(Pipeline, APartialBatchLeavesAtItsDeadlineWhileAnotherLaneIsBusy) {
  Rig rig;
  rig.lengths = {2};
  std::atomic<int> batches = 0;
  bool overlapped = false;
  rig.on_decode = [&](int, int index) { eventually([&] { return index == 0 || batches > 0; }); };
  rig.on_detect = [&](std::span<const InferenceRequest>) {
    if (++batches == 1) {
      overlapped = eventually([&] { return batches == 2; });
    }
  };
  rig.run();
  EXPECT_TRUE(overlapped);
  expect_complete(rig, 0);
}

TEST(Pipeline, CarriesOnWhenThePoolHoldsFewerFramesThanABatch) {
  for (const bool pictures : {false, true}) {
    Rig rig;
    rig.lengths = {20, 20, 20};
    rig.sizes = {16};
    rig.limits.max_wait = 1h;
    rig.needs_pictures = pictures;
    std::atomic<bool> starved = false;
    rig.on_decode = [&](int, int) {
      if (!starved && !eventually([&] { return rig.live_frames.now() == 0; })) {
        starved = true;
      }
    };
    rig.run();
    EXPECT_FALSE(starved);
    expect_complete(rig, 2);
  }
}

TEST(Pipeline, ASourceThatFailsOrHangsLeavesTheOthersAlone) {
  Rig rig;
  rig.lengths = {50, 50, 50};
  std::atomic<bool> finished = false;
  bool overtaken = false;
  rig.on_write = [&](const result::FrameResult& result) {
    finished = finished || (result.source->id == 2 && result.frame.index == 49);
  };
  rig.on_decode = [&](int source, int index) {
    if (source == 0 && index == 7) {
      throw Error("truncated");
    }
    if (source == 1 && index == 3) {
      overtaken = eventually([&] { return finished.load(); });
    }
  };
  EXPECT_EQ(rig.run().delivered.failed, 1);
  EXPECT_TRUE(overtaken);
  EXPECT_EQ(rig.written[0], first(7));
  EXPECT_EQ(rig.ends.at(0).state, SourceState::failed);
  EXPECT_EQ(rig.ends.at(0).cause, "truncated");
  expect_complete(rig, 1);
  expect_complete(rig, 2);
}

TEST(Pipeline, StopsOnceEveryOutputIsDead) {
  Rig rig;
  rig.lengths.assign(10, 1'000'000);
  rig.on_write = [](const result::FrameResult&) { throw Error("the disk is full"); };
  EXPECT_EQ(rig.run().delivered.done, 0);
  EXPECT_EQ(rig.outputs.failures(), 1);
  EXPECT_LT(rig.decoded, 200);
}

TEST(Pipeline, DecodesNoFramePastASourcesLimit) {
  Rig rig;
  rig.lengths = {50, 3};
  rig.max_frames = 5;
  EXPECT_EQ(rig.run().delivered.done, 2);
  EXPECT_EQ(rig.written[0], first(5));
  EXPECT_EQ(rig.decoded, 8);
}

// Keeps the first source's end, as an encoder does that has yet to close its file, and loses it.
struct SlowVideos : sink::Sink {
  bool needs_pictures() const override { return true; }
  Turn turn() const override { return Turn::media; }
  void write(const result::FrameResult& /*result*/) override {}
  void end(const result::SourceEnd& end) override {
    if (end.source->id == 0) {
      token = end.token;
      holding = true;
    }
  }
  std::optional<std::string> take_loss(const result::Source& source) override {
    return source.id == 0 ? std::optional("no room") : std::nullopt;
  }

  result::InFlightToken token;
  std::atomic<bool> holding = false;
};

TEST(Pipeline, AFileEndsOnlyOnceItsVideoHasAndOthersGoOnMeanwhile) {
  Rig rig;
  rig.lengths = {3, 20, 20, 20, 20, 20};
  const auto videos = std::make_shared<SlowVideos>();
  rig.outputs.add(videos);
  const std::unique_ptr<Pipeline> pipeline = rig.start();
  EXPECT_TRUE(
      eventually([&] { return videos->holding && pipeline->statistics().delivered.done == 5; }));
  EXPECT_EQ(pipeline->statistics().delivered.failed, 0);
  videos->token.reset();
  pipeline->wait();
  EXPECT_EQ(rig.ends.at(0).state, SourceState::failed);
  EXPECT_TRUE(rig.ends.at(0).cause.ends_with("no room"));
}

}  // namespace
}  // namespace saccade::pipeline
