#include <atomic>
#include <thread>

#include "engine/passes.h"
#include "engine/still_check.h"

namespace saccade::engine {
namespace {

TEST(CpuStillFrames, LanesAnalyseJustTheFramesThatDifferFromTheLastOneAnalysed) {
  still_check::check_engine(
      *make_engine(still_check::make_detector(), {}, {.batch = 8, .lanes = 3}), 100);
}

TEST(Passes, SmallBatchesRunInARowOnlyWhereThatIsQuickerThanALargeOne) {
  constexpr std::array sizes{1, 4, 8, 32};
  const std::vector<Passes> steep = choose_passes(sizes, std::array{1.0F, 2.5F, 4.0F, 15.0F});
  ASSERT_EQ(steep.size(), 33);
  EXPECT_EQ(steep[0], Passes{});
  EXPECT_EQ(steep[2], (Passes{0, 0}));
  EXPECT_EQ(steep[3], Passes{1});
  EXPECT_EQ(steep[11], (Passes{2, 1}));
  EXPECT_EQ(steep[24], (Passes{2, 2, 2}));
  EXPECT_EQ(steep[25], Passes{3});
  const std::vector<Passes> flat = choose_passes(sizes, std::array{1.0F, 1.1F, 1.2F, 2.0F});
  EXPECT_EQ(flat[2], Passes{1});
  EXPECT_EQ(flat[9], Passes{3});
}

TEST(Passes, HoldTheFramesAndFitTheLargestBatchWhateverTheTimes) {
  std::mt19937 random(3);
  for (int round = 0; round < 100; ++round) {
    const std::array sizes{1, 4, 8, static_cast<int>(9 + random() % 24)};
    std::array<float, 4> times{};
    std::ranges::generate(times, [&] { return static_cast<float>(random() % 100); });
    const std::vector<Passes> chosen = choose_passes(sizes, times);
    for (int frames = 0; frames <= sizes.back(); ++frames) {
      int room = 0;
      for (const int size : chosen.at(frames)) {
        room += sizes.at(size);
      }
      ASSERT_GE(room, frames);
      ASSERT_LE(room, sizes.back());
    }
  }
}

TEST(ComparisonTurn, OneThatIsDroppedPassesButNotBeforeThoseAheadOfIt) {
  ComparisonTurn::Queue queue;
  ComparisonTurn first = queue.next();
  std::atomic<bool> first_passed = false;
  const std::jthread dropper(
      [second = queue.next()]() mutable { const ComparisonTurn dropped = std::move(second); });
  const std::jthread waiter([&, third = queue.next()] {
    third.wait();
    EXPECT_TRUE(first_passed);
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  first_passed = true;
  first.pass();
}

}  // namespace
}  // namespace saccade::engine
