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
