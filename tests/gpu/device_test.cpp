#include "gpu/device.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace saccade::gpu {
namespace {

using Kind = DeviceChoice::Kind;

TEST(Device, ChoicesAreReadInAnyLetterCase) {
  EXPECT_EQ(parse_device_choice("Auto"), DeviceChoice{Kind::automatic});
  EXPECT_EQ(parse_device_choice("CPU"), DeviceChoice{Kind::cpu});
  EXPECT_EQ(parse_device_choice("cuda"), DeviceChoice{Kind::cuda});
  EXPECT_EQ(parse_device_choice("CUDA:12"), (DeviceChoice{Kind::cuda, 12}));
  for (const char* text : {"", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999"}) {
    EXPECT_EQ(parse_device_choice(text), std::nullopt) << text;
  }
}

TEST(Device, LimitsGiveAGenerationsSharedMemoryAndRefuseOtherValues) {
  EXPECT_EQ(parse_limits("", "").compute_capability, 0);
  EXPECT_EQ(parse_limits("", "").memory, 0);
  EXPECT_EQ(parse_limits("7.5", "").block_shared_bytes, 65536);
  EXPECT_EQ(parse_limits("8.0", "").block_shared_bytes, 166912);
  EXPECT_EQ(parse_limits("8.9", "").block_shared_bytes, 101376);
  EXPECT_EQ(parse_limits("8.6", "8192").compute_capability, 86);
  EXPECT_EQ(parse_limits("8.6", "8192").memory, std::size_t{8} << 30);
  for (const char* text : {"75", "6.1", "turing"}) {
    EXPECT_THROW(parse_limits(text, ""), UsageError) << text;
  }
  for (const char* text : {"0", "-1", "4GiB", "99999999999"}) {
    EXPECT_THROW(parse_limits("", text), UsageError) << text;
  }
}

TEST(Device, AnExplicitCardThatIsMissingIsAnError) {
  EXPECT_THROW(select_device({Kind::cuda, 999}), UsageError);
}

}  // namespace
}  // namespace saccade::gpu
