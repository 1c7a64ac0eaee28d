#include "bench/trial.h"

#include <gmock/gmock.h>

#include <numeric>

#include "bench/clips.h"
#include "bench/ladder/predecoded.h"
#include "pipeline/rig.h"
#include "support/thrown.h"

namespace saccade::bench {
namespace {

using pipeline::Rig;
using testing::HasSubstr;

constexpr TrialOptions quick{
    .warm_up_seconds = 0.005, .seconds = 0.01, .repeats = 2, .kept_frames = 4};

struct TrialTest : testing::Test {
  TrialTest() {
    resources.engines = rig.as_engines();
    resources.recorder = std::make_shared<Recorder>();
    resources.limits.open_sources = 2;
    resources.open_reader = [this](const video::ReaderOptions& options) {
      return std::make_unique<Rig::Reader>(rig, std::stoi(options.url));
    };
    rig.lengths = {3, 10, 10};
  }

  Rig rig;
  pipeline::Resources resources;
  std::vector<pipeline::SourceOptions> sources{{"short", "0"}, {"long", "1"}, {"shut", "2"}};
};

TEST_F(TrialTest, ShortSourcesStartAgainUntilEveryRepeatHasHadItsTime) {
  std::atomic<int> passes = 0;
  rig.on_decode = [&](int, int index) { passes += index == 0 ? 1 : 0; };
  rig.lengths = {1, 1, 1};
  const Trial trial = run_trial(sources, resources, quick);
  ASSERT_EQ(trial.periods.size(), 2);
  for (const Period& period : trial.periods) {
    EXPECT_GE(period.seconds, quick.seconds);
    EXPECT_NEAR(period.frames_per_second * period.seconds, period.frames, 1e-6);
    EXPECT_LE(period.latency_p50_ms, period.latency_p99_ms);
  }
  EXPECT_LT(trial.periods[0].frames + trial.periods[1].frames, trial.statistics.delivered.frames);
  EXPECT_GT(trial.reopened, 2);
  EXPECT_NEAR(trial.reopened + 2, passes, 2);
  EXPECT_EQ(rig.open_readers.peak(), 2);
  EXPECT_EQ(rig.live_frames.now(), 0);
}

TEST_F(TrialTest, KeepsTheFirstFramesOfTheOpenSourcesWithinTheirLimits) {
  sources[1].max_frames = 2;
  const Trial trial = run_trial(sources, resources, quick);
  using Key = KeptDetections::key_type;
  for (const auto& [key, boxes] : trial.detections) {
    EXPECT_THAT(key,
                testing::AnyOf(Key{"0", 0}, Key{"0", 1}, Key{"0", 2}, Key{"1", 0}, Key{"1", 1}));
    EXPECT_EQ(boxes.at(0).class_id, key.second);
  }
  EXPECT_FALSE(trial.detections.empty());
  EXPECT_EQ(trial.changed_frames, 0);
}

TEST_F(TrialTest, CountsFramesThatGiveOtherBoxesWhenTheyComeAgain) {
  rig.lengths = {1, 1};
  std::atomic<int> opened = 0;
  resources.open_reader = [&](const video::ReaderOptions&) {
    return std::make_unique<Rig::Reader>(rig, opened++ == 0 ? 1 : 0);
  };
  resources.limits.open_sources = 1;
  EXPECT_GT(run_trial(sources, resources, quick).changed_frames, 0);
}

TEST_F(TrialTest, NoFrameIsAnalysedUntilEverySourceHasOne) {
  std::atomic<bool> slow_one_ready = false;
  rig.on_decode = [&](int source, int) {
    if (source == 1 && !slow_one_ready) {
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      slow_one_ready = true;
    }
  };
  rig.on_detect = [&](std::span<const InferenceRequest>) { EXPECT_TRUE(slow_one_ready); };
  run_trial(sources, resources, quick);
}

TEST_F(TrialTest, SourcesAreTheBottleneckOnlyWhenTheyAreWhatIsSlow) {
  const auto bottleneck = [&] {
    pipeline::RunFacts facts =
        run_trial(sources, resources, {.warm_up_seconds = 0, .seconds = 0.3}).facts;
    facts.cores_used = 0;
    return pipeline::find_bottleneck(facts).bottleneck;
  };
  const auto pause = [](auto...) { std::this_thread::sleep_for(std::chrono::milliseconds(5)); };
  rig.on_detect = pause;
  EXPECT_NE(bottleneck(), pipeline::Bottleneck::decoder);
  rig.on_detect = [](std::span<const InferenceRequest>) {};
  rig.on_decode = pause;
  EXPECT_EQ(bottleneck(), pipeline::Bottleneck::decoder);
}

TEST_F(TrialTest, AFaultEndsItWithTheCause) {
  const auto cause = [&] { return thrown<Error>([&] { run_trial(sources, resources, quick); }); };
  rig.on_detect = [](std::span<const InferenceRequest>) { throw Error("the card fell off"); };
  EXPECT_THAT(cause(), HasSubstr("the card fell off"));
  rig.lengths[1] = 0;
  EXPECT_EQ(cause(), sources[1].url + ": it gives no frame");
}

std::unique_ptr<video::Reader> open_ring(Rig& rig, RingSize size, std::size_t budget) {
  const auto open = [&](const video::ReaderOptions&) {
    return std::make_unique<Rig::Reader>(rig, 0);
  };
  return predecode(open, std::make_shared<gpu::BufferPool>(gpu::PoolOptions{.budget = budget}),
                   size)({});
}

TEST(Predecoded, ARingOutgrowsItsFramesAndItsBytesButNotTheBudget) {
  const auto length = [](RingSize size, std::size_t budget) {
    Rig rig;
    rig.lengths = {3};
    const auto ring = open_ring(rig, size, budget * Rig::frame_bytes);
    return rig.live_frames.now();
  };
  EXPECT_EQ(length({1, 10, 0}, 1000), 11);
  EXPECT_EQ(length({2, 10, 50 * Rig::frame_bytes}, 1000), 26);
  EXPECT_EQ(length({1, 100, 0}, 20), 11);
}

TEST(Predecoded, ABufferIsLentToOneFrameAtATimeAndNeverDecodedAgain) {
  Rig rig;
  rig.lengths = {100};
  auto ring = open_ring(rig, {1, 3, 0}, 1'000'000);
  std::optional<Frame> held = ring->next();
  std::set<const Buffer*> seen;
  for (int turn = 0; turn < 20; ++turn) {
    seen.insert(ring->next().value().buffer.get());
  }
  EXPECT_EQ(seen.size(), 3);
  EXPECT_FALSE(seen.contains(held->buffer.get()));
  EXPECT_EQ(rig.decoded, 4);
  ring.reset();
  EXPECT_EQ(held->buffer->size, Rig::frame_bytes);
  held.reset();
  EXPECT_EQ(rig.live_frames.now(), 0);
}

int sum_of_a_row(const Frame& frame) {
  const Plane& luma = frame.picture.planes[0];
  const std::uint8_t* row = luma.data + luma.pitch * (frame.picture.height / 2);
  return std::inner_product(row, row + 999, row + 1, 0);
}

TEST(Clips, ALengthenedClipRepeatsItsFramesAndALongOneIsLeftAlone) {
  const ScratchFile clip;
  const ScratchFile longer;
  generate_clip(clip.path());
  EXPECT_FALSE(lengthen(clip.path(), longer.path(), 100, 1 << 30));
  EXPECT_FALSE(lengthen(clip.path(), longer.path(), 2000, 1 << 10));
  EXPECT_FALSE(lengthen("/no/such/file.mp4", longer.path(), 2000, 1 << 30));
  ASSERT_TRUE(lengthen(clip.path(), longer.path(), 2000, 1 << 30));
  EXPECT_NEAR(std::filesystem::file_size(longer.path()),
              2 * std::filesystem::file_size(clip.path()), 1e4);

  const video::DecodeResources decoding{.host_pool =
                                            std::make_shared<gpu::BufferPool>(gpu::PoolOptions{})};
  const auto first = video::open_reader({"first", clip.path()}, decoding);
  const auto second = video::open_reader({"second", longer.path()}, decoding);
  for (int index = 0; index < 35; ++index) {
    const Frame frame = second->next().value();
    ASSERT_EQ(frame.picture.height, 1080);
    EXPECT_NEAR(frame.pts, index / 30.0, 1e-3);
    EXPECT_EQ(sum_of_a_row(frame), sum_of_a_row(first->next().value()));
  }
}

}  // namespace
}  // namespace saccade::bench
