#include <cuda_runtime_api.h>

#include <algorithm>
#include <future>
#include <vector>

#include "gpu/pool.h"
#include "support/gpu_test.h"

namespace saccade::gpu {
namespace {

using DevicePool = GpuTest;

TEST_F(DevicePool, WaitsAtItsBudgetUntilABufferComesBack) {
  constexpr std::size_t size = 1 << 20;
  BufferPool pool({.memory = Memory::device, .budget = size, .device_index = device().index});
  auto held = pool.acquire(size);
  const std::uint8_t* address = held->data;
  auto next = std::async(std::launch::async, [&] { return pool.acquire(size); });

  EXPECT_EQ(next.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  held.reset();
  EXPECT_EQ(next.get()->data, address);
}

TEST_F(DevicePool, LendsReservedFramesThatDoNotOverlap) {
  constexpr std::size_t size = 100'000;
  BufferPool pool({.memory = Memory::device, .device_index = device().index});
  const auto camera = pool.reserve(size);
  std::vector<std::shared_ptr<Buffer>> frames;
  for (int number = 0; number < 16; ++number) {
    frames.push_back(pool.acquire(size));
    ASSERT_EQ(cudaMemset(frames.back()->data, number, size), cudaSuccess);
  }
  EXPECT_EQ(pool.usage().reused, frames.size() * size);
  for (int number = 0; number < 16; ++number) {
    std::vector<std::uint8_t> seen(size);
    ASSERT_EQ(cudaMemcpy(seen.data(), frames[number]->data, size, cudaMemcpyDefault), cudaSuccess);
    EXPECT_EQ(std::ranges::count(seen, number), size);
    EXPECT_EQ(cudaEventQuery(frames[number]->written), cudaSuccess);
  }
}

}  // namespace
}  // namespace saccade::gpu
