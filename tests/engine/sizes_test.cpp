#include "engine/sizes.h"

#include <gtest/gtest.h>

#include <random>

#include "base/error.h"

namespace saccade::engine {
namespace {

constexpr std::size_t megabyte = 1 << 20;

DeviceMemory card(std::size_t free, std::size_t each_frame) {
  return {free * megabyte, 100 * megabyte,
          [=](int batch) { return batch * each_frame * megabyte; }};
}

TEST(Sizes, ALargeCardGetsSeveralBatchSizesAndLanes) {
  EXPECT_EQ(choose_sizes({}, card(80'000, 25)), (Sizes{{1, 4, 8, 32}, 3}));
}

TEST(Sizes, ASmallCardKeepsTwoLanesBeforeALargeBatch) {
  EXPECT_EQ(choose_sizes({}, card(3'500, 80)), (Sizes{{1, 4, 8}, 2}));
}

TEST(Sizes, ABatchThatWasAskedForIsTheOnlyOne) {
  EXPECT_EQ(choose_sizes({.batch = 6, .lanes = 5}, card(3'500, 80)), (Sizes{{6}, 5}));
}

TEST(Sizes, AFewCamerasGetNoMoreThanTheyFill) {
  EXPECT_EQ(choose_sizes({.most_frames = 1}, card(80'000, 25)), (Sizes{{1}, 2}));
  EXPECT_EQ(choose_sizes({.most_frames = 8}, card(80'000, 25)), (Sizes{{1, 4, 8}, 2}));
  EXPECT_EQ(choose_sizes({.most_frames = 99}, card(80'000, 25)), (Sizes{{1, 4, 8, 32}, 3}));
  EXPECT_EQ(choose_sizes({.batch = 6, .lanes = 5, .most_frames = 1}, card(80'000, 25)),
            (Sizes{{6}, 5}));
}

TEST(Sizes, CropsGetALargerBatchAsWell) {
  const DeviceMemory roomy{.free = 1000, .for_lane = [](int batch) { return batch; }};
  EXPECT_EQ(choose_sizes({}, roomy, batch_of_crops).batches, (std::vector{1, 4, 8, 32, 128}));
}

TEST(Sizes, FramesWithTilesGetSizesThatTheyFill) {
  const auto with = [](const std::vector<TileGrid>& tiles, int largest = 32) {
    Sizes sizes{{1, 4, largest}, 3};
    add_sizes_for_tiles(sizes, tiles, {.width = 640, .height = 640});
    return sizes.batches;
  };
  EXPECT_EQ(with({{1, 1}}), (std::vector{1, 4, 32}));
  EXPECT_EQ(with({{3, 2}}), (std::vector{1, 4, 7, 28, 32}));
  EXPECT_EQ(with({{0, 0}}), (std::vector{1, 4, 9, 27, 29, 32}));
  EXPECT_EQ(with({{4, 4}}, 8), (std::vector{1, 4, 8}));
}

TEST(Sizes, RefusesWhatCannotFit) {
  EXPECT_THROW(choose_sizes({.batch = 64}, card(3'500, 80)), UsageError);
  EXPECT_THROW(choose_sizes({}, card(150, 80)), UsageError);
}

TEST(Sizes, TheCpuGivesUpLanesThatWereNotAskedForAndThenRefuses) {
  EXPECT_EQ(choose_cpu_lanes(0, 16, 10, 1000), 16);
  EXPECT_EQ(choose_cpu_lanes(0, 16, 100, 1000), 5);
  EXPECT_EQ(choose_cpu_lanes(0, 16, 900, 1000), 1);
  EXPECT_EQ(choose_cpu_lanes(9, 2, 100, 1000), 9);
  EXPECT_THROW(choose_cpu_lanes(10, 2, 100, 1000), UsageError);
  EXPECT_THROW(choose_cpu_lanes(0, 16, 901, 1000), UsageError);
}

TEST(Sizes, AutomaticSizesKeepToAnyBudgetThatOneFrameFits) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    const DeviceMemory memory = card(80'000, 1 + random() % 300);
    const std::size_t budget = memory.shared + memory.for_lane(1) + random() % 4'000 * megabyte;
    const Sizes sizes = choose_sizes({.memory_budget = budget}, memory);
    ASSERT_LE(memory.shared + sizes.lanes * memory.for_lane(sizes.batches.back()), budget);
  }
}

}  // namespace
}  // namespace saccade::engine
