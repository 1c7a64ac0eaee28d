#include <future>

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

}  // namespace
}  // namespace saccade::gpu
