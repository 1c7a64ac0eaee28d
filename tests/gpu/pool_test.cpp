#include "gpu/pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace saccade::gpu {
namespace {

TEST(BufferPool, LendsAReturnedBufferAgain) {
  BufferPool pool({});
  const std::uint8_t* first = pool.acquire(100'000)->data;
  const auto second = pool.acquire(99'999);

  EXPECT_EQ(second->data, first);
  EXPECT_EQ(second->size, 99'999);
  EXPECT_EQ(pool.usage().reused, 99'999);
  EXPECT_EQ(pool.usage().current, pool.usage().peak);
}

TEST(BufferPool, AllocatesNothingWhileCamerasKeepToWhatWasReserved) {
  constexpr std::size_t size = 4096;
  BufferPool pool({});
  std::vector<std::shared_ptr<void>> cameras(240);
  std::ranges::generate(cameras, [&] { return pool.reserve(size); });
  const std::size_t reserved = pool.usage().current;
  cameras.back().reset();
  cameras.back() = pool.reserve(size);
  std::vector<std::shared_ptr<Buffer>> frames(3 * cameras.size());
  std::ranges::generate(frames, [&] { return pool.acquire(size); });

  EXPECT_EQ(pool.usage().current, reserved);
  EXPECT_EQ(pool.usage().reused, frames.size() * size);
}

TEST(BufferPool, ReservesHalfItsBudgetAtMostAndGivesThatUpWhenItMust) {
  constexpr std::size_t size = 1 << 16;
  BufferPool pool({.budget = 8 * size});
  const auto camera = pool.reserve(size);
  EXPECT_EQ(pool.usage().current, 4 * size);

  const auto large = pool.acquire(7 * size);
  EXPECT_EQ(pool.usage().current, 8 * size);
  EXPECT_EQ(pool.usage().overflowed, 0);
}

TEST(BufferPool, ABufferOutlivesItsPool) {
  const auto buffer = BufferPool({}).acquire(4096);
  std::fill_n(buffer->data, buffer->size, 7);

  EXPECT_EQ(buffer->data[4095], 7);
}

TEST(BufferPool, KeepsToItsBudgetAndNeverLendsOneBufferTwice) {
  constexpr std::size_t budget = 1 << 20;
  BufferPool pool({.budget = budget});
  std::mt19937 random(1);
  std::vector<std::shared_ptr<Buffer>> held(12);
  for (int round = 0; round < 500; ++round) {
    const std::size_t place = random() % held.size();
    if (const auto& old = held[place]) {
      ASSERT_EQ(std::count(old->data, old->data + old->size, place), old->size);
    }
    held[place] = pool.acquire(1 + random() % 4 * 70'000);
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(held[place]->data) % 64, 0);
    std::fill_n(held[place]->data, held[place]->size, place);
  }
  EXPECT_LE(pool.usage().peak, budget);
  EXPECT_GT(pool.usage().reused, 0);
}

}  // namespace
}  // namespace saccade::gpu
