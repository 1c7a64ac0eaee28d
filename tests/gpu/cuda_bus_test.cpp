#include <fmt/core.h>

#include "gpu/bus.h"
#include "support/gpu_test.h"

namespace saccade::gpu {
namespace {

using CudaBusTest = GpuTest;

void expect_arrival(Bus& bus, const Traffic& traffic) {
  SCOPED_TRACE(fmt::format("{}, write-combined {}, prefetch {}, direction {}",
                           to_string(traffic.options.mode), traffic.options.write_combined,
                           traffic.options.prefetch, static_cast<int>(traffic.direction)));
  const auto route = bus.open(traffic);
  EXPECT_FALSE(route->arrived());
  for (int repeat = 0; repeat < 2; ++repeat) {
    EXPECT_GT(route->cross(), 0);
    EXPECT_TRUE(route->arrived());
  }
}

TEST_F(CudaBusTest, EveryByteArrivesInEachModeAndDirection) {
  const auto bus = open_bus(device());
  for (const TransferOptions options : {TransferOptions{Memory::pageable},
                                        {Memory::pinned},
                                        {.mode = Memory::pinned, .write_combined = true},
                                        {Memory::mapped},
                                        {Memory::managed},
                                        {.mode = Memory::managed, .prefetch = false}}) {
    if (options.mode == Memory::managed && !device().concurrent_managed_access) {
      continue;
    }
    for (const Direction direction :
         {Direction::up, Direction::down, Direction::both_in_turn, Direction::both_at_once}) {
      expect_arrival(*bus, {options, direction, 1'234'567, 3, 2});
    }
  }
}

}  // namespace
}  // namespace saccade::gpu
