#include "pipeline/inference/batcher.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "pipeline/stages/reorder_buffer.h"

namespace saccade::pipeline {
namespace {

using namespace std::chrono_literals;

constexpr Clock::time_point start{};

Job job_of(std::size_t source, std::int64_t sequence = 0) {
  return {.source = source, .sequence = sequence};
}

std::size_t taken_of(int waiting, std::vector<int> sizes) {
  Batcher batcher(std::move(sizes), 5ms);
  for (int index = 0; index < waiting; ++index) {
    batcher.add(job_of(0, index), start);
  }
  return batcher.take().size();
}

Job live_job_of(std::size_t source, std::int64_t sequence, std::size_t bytes = 1) {
  Job job = job_of(source, sequence);
  job.max_wait = 100ms;
  job.when_full = WhenFull::drop;
  job.request.buffer = std::make_shared<Buffer>(Buffer{.size = bytes});
  return job;
}

TEST(Batcher, KeepsALiveSourcesNewestFrameOnceItsOldestIsLate) {
  Batcher batcher({4}, 5ms);
  EXPECT_TRUE(batcher.add(live_job_of(0, 0), start).empty());
  batcher.add(job_of(1, 0), start);
  EXPECT_TRUE(batcher.add(live_job_of(0, 1), start + 99ms).empty());
  EXPECT_TRUE(batcher.add(job_of(1, 1), start + 1h).empty());
  EXPECT_EQ(batcher.add(live_job_of(0, 2), start + 100ms).size(), 2);
  const std::vector<Job> batch = batcher.take();
  ASSERT_EQ(batch.size(), 3);
  EXPECT_EQ(batch[0].sequence, 2);
}

TEST(Batcher, GathersAFilesCropsUntilTheLargestBatchIsFullOrOneCannotWait) {
  Batcher batcher({1, 4, 8, 32}, 5ms);
  const auto gather = [&](int count) {
    for (int index = 0; index < count; ++index) {
      Job crop = job_of(0);
      crop.gathers = true;
      batcher.add(std::move(crop), start);
    }
  };
  gather(20);
  EXPECT_FALSE(batcher.due(start + 19ms, true));
  EXPECT_TRUE(batcher.due(start + 20ms, false));
  EXPECT_EQ(batcher.take().size(), 20);
  gather(33);
  EXPECT_TRUE(batcher.due(start, false));
  EXPECT_EQ(batcher.take().size(), 32);
  EXPECT_FALSE(batcher.due(start, true));
  batcher.add(job_of(1), start);
  EXPECT_TRUE(batcher.due(start, true));
}

TEST(Batcher, BoundsLiveFramesByTheirNumberAndTheirBytes) {
  for (const auto& [bytes, most] : {std::pair(1, 16), std::pair(400, 3)}) {
    Batcher batcher({1}, 5ms, 1000);
    std::size_t peak = 0;
    for (int sequence = 0; sequence < 100; ++sequence) {
      batcher.add(live_job_of(0, sequence, bytes), start);
      peak = std::max(peak, batcher.waiting());
    }
    EXPECT_EQ(peak, most);
  }
}

TEST(Batcher, ServesOverloadedLiveSourcesEquallyWhateverTheirRates) {
  std::mt19937 random(5);
  Batcher batcher({1, 2}, 5ms);
  std::vector<int> served(6);
  for (int tick = 0; tick < 3000; ++tick) {
    for (std::size_t source = 0; source < served.size(); ++source) {
      for (std::size_t burst = 1 + random() % (source + 1); burst > 0; --burst) {
        batcher.add(live_job_of(source, tick), start + tick * 30ms);
      }
    }
    for (const Job& job : batcher.take()) {
      ++served[job.source];
    }
  }
  EXPECT_EQ(served, std::vector(6, 1000));
}

TEST(Batcher, NeverPartsAFramesTilesNorOverfillsABatch) {
  std::mt19937 random(3);
  Batcher batcher({1, 4, 8, 32}, 5ms);
  const auto slots_in = [](const std::vector<Job>& batch) {
    return std::accumulate(
        batch.begin(), batch.end(), std::size_t{0},
        [](auto sum, const Job& job) { return sum + job.request.tiles.slots(); });
  };
  for (int round = 0; round < 500; ++round) {
    for (std::size_t source = random() % 4; source < 4; ++source) {
      Job job = job_of(source);
      job.request.tiles = {1 + static_cast<int>(random() % 7), 1 + static_cast<int>(source)};
      batcher.add(std::move(job), start);
    }
    while (batcher.waiting() > random() % 40) {
      const std::size_t waiting = batcher.waiting();
      const std::size_t taken = slots_in(batcher.take());
      ASSERT_GT(taken, 0);
      ASSERT_LE(taken, 32);
      ASSERT_EQ(batcher.waiting(), waiting - taken);
    }
  }
}

TEST(Batcher, SendsAFullBatchAtOnce) {
  Batcher batcher({1, 2}, 5ms);
  batcher.add(job_of(0), start);
  EXPECT_FALSE(batcher.due(start, false));
  batcher.add(job_of(1), start);
  EXPECT_TRUE(batcher.due(start, false));
}

TEST(Batcher, GivesFreeLanesTheSecondLargestSizeRatherThanPadTheLargest) {
  Batcher batcher({1, 4, 8, 32}, 5ms);
  for (int waiting = 1; waiting <= 18; ++waiting) {
    batcher.add(job_of(0, waiting), start);
    EXPECT_EQ(batcher.due(start, false), waiting >= 8);
  }
  EXPECT_EQ(batcher.take().size(), 8);
  EXPECT_EQ(batcher.take().size(), 8);
  EXPECT_FALSE(batcher.due(start, false));
}

TEST(Batcher, SendsPartialBatchAtTheOldestFramesDeadline) {
  Batcher batcher({8}, 5ms);
  batcher.add(job_of(7), start);
  batcher.add(job_of(1), start + 3ms);
  EXPECT_FALSE(batcher.due(start + 4ms, false));
  EXPECT_TRUE(batcher.due(start + 5ms, false));
}

TEST(Batcher, DoesNotKeepAnIdleDeviceWaiting) {
  Batcher batcher({8}, 5ms);
  EXPECT_FALSE(batcher.due(start, true));
  batcher.add(job_of(0), start);
  EXPECT_TRUE(batcher.due(start, true));
}

TEST(Batcher, PrefersACountThatFillsASize) {
  const std::vector<int> sizes{1, 4, 8, 16, 32};
  EXPECT_EQ(taken_of(17, sizes), 16);
  EXPECT_EQ(taken_of(16, sizes), 16);
  EXPECT_EQ(taken_of(29, sizes), 29);
  EXPECT_EQ(taken_of(40, sizes), 32);
  EXPECT_EQ(taken_of(5, {1, 32}), 5);
  EXPECT_EQ(taken_of(3, {8}), 3);
}

TEST(Batcher, ServesWaitingSourcesEquallyAndInOrder) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Batcher batcher({1, static_cast<int>(2 + random() % 12)}, 5ms);
    std::vector<std::int64_t> added(2 + random() % 9);
    for (int count = 0; count < 200; ++count) {
      // Source 0 floods.
      const std::size_t source = random() % 2 == 0 ? 0 : random() % added.size();
      batcher.add(job_of(source, added[source]++), start);
    }
    std::vector<std::int64_t> served(added.size());
    while (batcher.waiting() > 0) {
      for (const Job& job : batcher.take()) {
        ASSERT_EQ(job.sequence, served[job.source]++);
      }
      const std::int64_t most = *std::max_element(served.begin(), served.end());
      for (std::size_t source = 0; source < added.size(); ++source) {
        ASSERT_GE(served[source], std::min(added[source], most - 1));
      }
    }
    EXPECT_EQ(served, added);
  }
}

TEST(ReorderBuffer, GivesAnyPermutationBackInOrder) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::vector<int> order(50);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::mt19937(seed));
    ReorderBuffer<int> buffer;
    int expected = 0;
    for (const int item : order) {
      buffer.put(item, item);
      while (const std::optional<int> next = buffer.take()) {
        ASSERT_EQ(*next, expected++);
      }
    }
    EXPECT_EQ(expected, 50);
  }
}

}  // namespace
}  // namespace saccade::pipeline
