#include "pipeline/inference/engine_set.h"

#include <gtest/gtest.h>

#include <random>

#include "model/input_shapes.h"
#include "pipeline/camera_rig.h"
#include "pipeline/sizing/budget.h"

namespace saccade::pipeline {
namespace {

using model::InputSize;

constexpr InputSize wide{1920, 1080};
constexpr InputSize tall{1080, 1920};

model::Model detector_of(InputSize size, Fit fit = Fit::centred) {
  model::Model detector{.input = {.width = size.width, .height = size.height, .fit = fit}};
  detector.graph.outputs = {0};
  return detector;
}

model::Model reshapable(InputSize own, Fit fit = Fit::centred) {
  model::Model detector = detector_of(own, fit);
  detector.shapes = std::make_shared<model::InputShapes>(
      detector.input, [fit](InputSize size) { return detector_of(size, fit); });
  return detector;
}

// Sized as a GPU's is.
struct FakeEngine final : engine::Engine {
  FakeEngine(Rig& its_rig, int its_height, int most_frames)
      : rig(its_rig), height(its_height), largest(std::min(most_frames, 32)) {}

  std::vector<int> batch_sizes() const override { return {largest}; }
  int lane_count() const override { return 1; }
  engine::Lane& lane(int /*index*/) override { return rig; }
  int full_capacity() const override { return 32; }
  std::size_t device_bytes() const override { return height; }

  Rig& rig;
  int height;
  int largest;
};

struct EngineSetTest : testing::Test {
  ~EngineSetTest() override { may_build = true; }

  void start(const std::vector<Demand>& demands, const model::Model& detector) {
    const auto make = [this](const model::Model& shaped, const EngineSet::Order& order) {
      EXPECT_TRUE(eventually([&] { return may_build.load(); }));
      if (is_full) {
        throw UsageError("the card is full");
      }
      held_bytes = order.held_bytes;
      return std::make_unique<FakeEngine>(rig, shaped.input.height,
                                          std::min(order.most_frames, largest.load()));
    };
    engines = std::make_shared<EngineSet>(detector, make, demands);
  }

  void start(const std::vector<Demand>& demands) { start(demands, reshapable({640, 640})); }

  // The engine's height and largest batch, or zeros while the frame must wait.
  std::pair<int, int> find(InputSize size, const SourceOptions& source, EngineSet::Claim& claim) {
    const auto [width, height] = size;
    const auto found = std::static_pointer_cast<FakeEngine>(engines->find(
        {.width = width, .height = height, .display_width = width, .display_height = height},
        source, claim));
    return found ? std::pair(found->height, found->largest) : std::pair(0, 0);
  }

  bool comes_to(std::pair<int, int> engine, InputSize size, const SourceOptions& source,
                EngineSet::Claim& claim) {
    return eventually([&] { return find(size, source, claim) == engine; });
  }

  const SourceOptions camera = CameraRig::camera(0);
  const SourceOptions file{.url = "video.mp4"};
  CameraRig rig;
  std::atomic<bool> may_build = true;
  std::atomic<bool> is_full = false;
  std::atomic<int> largest = 32;
  std::atomic<std::size_t> held_bytes = 0;
  std::array<EngineSet::Claim, 3> claims;
  std::shared_ptr<EngineSet> engines;
};

TEST(InputShapes, KeepEveryPicturesScaleAndAreFew) {
  std::mt19937 random(1);
  const auto side = [&](int most) { return std::uniform_int_distribution(1, most)(random); };
  for (int round = 0; round < 100; ++round) {
    const InputSize own{32 * side(40), 32 * side(40)};
    const Fit fit = round % 2 == 0 ? Fit::centred : Fit::top_left;
    const model::Model detector = reshapable(own, fit);
    std::set<std::pair<int, int>> inputs;
    for (int picture = 0; picture < 100; ++picture) {
      const InputSize size{side(4000), side(4000)};
      const auto [width, height] = model::input_for(detector, size);
      const Placement before = place(fit, size.width, size.height, own.width, own.height);
      const Placement after = place(fit, size.width, size.height, width, height);
      ASSERT_EQ(std::pair(after.width, after.height), std::pair(before.width, before.height));
      ASSERT_EQ(std::pair(after.left % 32, after.top % 32),
                std::pair(before.left % 32, before.top % 32));
      ASSERT_TRUE(width % 32 == 0 && width <= own.width);
      ASSERT_TRUE(height % 32 == 0 && height <= own.height);
      inputs.emplace(width, height);
    }
    EXPECT_LE(inputs.size(), 9);
  }
  EXPECT_EQ(model::input_for(reshapable({640, 640}), wide), (InputSize{640, 384}));
  EXPECT_EQ(model::input_for(reshapable({416, 416}, Fit::top_left), tall), (InputSize{256, 416}));
}

TEST_F(EngineSetTest, AFileWaitsForItsOwnShapeWhileACameraGoesOnWithAnother) {
  start({{.seen = wide, .frames = 1}});
  may_build = false;
  EXPECT_TRUE(comes_to({384, 1}, tall, camera, claims[0]));
  EXPECT_EQ(find(tall, file, claims[1]), std::pair(0, 0));
  may_build = true;
  EXPECT_TRUE(comes_to({640, 32}, tall, file, claims[1]));
  EXPECT_EQ(find(tall, camera, claims[0]), std::pair(640, 32));
}

TEST_F(EngineSetTest, GrowsWithItsCamerasAndWhenTheyDropFrames) {
  start({{.seen = wide, .frames = 1}});
  may_build = false;
  EXPECT_EQ(find(wide, camera, claims[0]), std::pair(384, 1));
  EXPECT_EQ(find(wide, camera, claims[1]), std::pair(384, 1));
  may_build = true;
  EXPECT_TRUE(comes_to({384, 4}, wide, camera, claims[0]));
  claims[0].has_dropped = true;
  EXPECT_TRUE(comes_to({384, 8}, wide, camera, claims[0]));
  EXPECT_EQ(engines->all().size(), 1);
}

TEST_F(EngineSetTest, AShapeThatDoesNotFitFailsItsFilesAndNoCamera) {
  start({{.seen = wide, .frames = 1}});
  is_full = true;
  EXPECT_THROW(comes_to({640, 32}, tall, file, claims[0]), UsageError);
  EXPECT_EQ(find(tall, camera, claims[1]), std::pair(384, 1));
  EXPECT_TRUE(comes_to({384, 1}, wide, file, claims[2]));
}

TEST_F(EngineSetTest, AWrongGuessIsFreed) {
  start({{.seen = wide, .is_guess = true, .frames = 1}});
  engines->release_idle();
  const std::weak_ptr<engine::Engine> guess = engines->first();
  EXPECT_TRUE(comes_to({640, 1}, tall, camera, claims[0]));
  EXPECT_TRUE(eventually([&] {
    engines->release_idle();
    return guess.expired();
  }));
  EXPECT_EQ(engines->all(), std::vector{engines->first()});
}

TEST_F(EngineSetTest, EnginesShareOneBudgetAndEndOnceLongIdleButForTheLast) {
  start({{.seen = wide}});
  EXPECT_TRUE(comes_to({640, 32}, tall, file, claims[0]));
  EXPECT_EQ(held_bytes, 384);
  const EngineSet::Clock::time_point now = EngineSet::Clock::now();
  engines->release_idle(now);
  EXPECT_EQ(engines->all().size(), 2);

  engines->release_idle(now + std::chrono::minutes(2));
  EXPECT_EQ(engines->all(), std::vector{engines->first()});
  EXPECT_EQ(find(tall, file, claims[0]), std::pair(640, 32));
  claims[0] = {};
  engines->release_idle(now + std::chrono::minutes(4));
  EXPECT_EQ(engines->all().size(), 1);
  EXPECT_TRUE(comes_to({384, 32}, wide, file, claims[0]));
}

TEST_F(EngineSetTest, AFileWhoseBuildFailedGetsTheMemoryOfAnIdleEngine) {
  constexpr InputSize square{500, 500};
  start({{.seen = wide}, {.seen = tall}});
  is_full = true;
  EXPECT_TRUE(eventually([&] {
    EXPECT_EQ(find(square, file, claims[0]), std::pair(0, 0));
    engines->release_idle();
    return engines->all().size() == 1;
  }));
  is_full = false;
  EXPECT_TRUE(comes_to({640, 32}, square, file, claims[0]));
}

TEST_F(EngineSetTest, AnEngineIsNeverReplacedByASmallerOne) {
  start({{.seen = wide, .frames = 4}});
  largest = 2;
  engines->prepare(std::vector<Demand>{{.seen = wide}});
  EXPECT_EQ(find(wide, file, claims[0]), std::pair(384, 4));
}

TEST_F(EngineSetTest, ASourceWithTilesKeepsTheModelsOwnInputHoweverSmallItsPicture) {
  SourceOptions tiled = file;
  tiled.tiles = {0, 0};
  start({demand_of(tiled, InputSize{640, 360}, {.width = 640, .height = 640})});
  EXPECT_EQ(find({640, 360}, tiled, claims[0]), std::pair(640, 32));
}

TEST(EngineBudget, IsWhatOtherShapesLeaveButNeverNothingNorMostOfWhatIsFree) {
  EXPECT_EQ(engine_budget(800, 300, 9000), 500);
  EXPECT_EQ(engine_budget(800, 900, 9000), 100);
  EXPECT_EQ(engine_budget(800, 0, 600), 300);
}

TEST_F(EngineSetTest, CamerasLoseNoFrameWhileTheirEngineIsReplaced) {
  start({{.frames = 1}}, detector_of({640, 640}));
  const std::weak_ptr<engine::Engine> smallest = engines->first();
  rig.when_full = WhenFull::wait;
  std::vector<SourceOptions> cameras;
  const std::unique_ptr<Pipeline> pipeline = rig.start(cameras);
  pipeline->swap_routings({{.detectors = {{engines, std::make_shared<result::ModelInfo>()}}}});
  for (int number = 0; number < 10; ++number) {
    cameras.push_back(CameraRig::camera(number));
    pipeline->set_sources(cameras);
    const int before = rig.delivered;
    ASSERT_TRUE(eventually([&] {
      pipeline->release_unused();
      return rig.delivered > before + 50;
    }));
  }
  EXPECT_TRUE(eventually([&] {
    pipeline->release_unused();
    return smallest.expired() && engines->first()->batch_sizes().back() == 32;
  }));
  pipeline->finish();
  for (const auto& [id, history] : rig.histories) {
    EXPECT_TRUE(history.in_order);
    EXPECT_TRUE(history.frames.empty() || history.frames.back() + 1 == std::ssize(history.frames));
  }
}

}  // namespace
}  // namespace saccade::pipeline
