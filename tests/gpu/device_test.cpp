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

TEST(Device, AnExplicitCardThatIsMissingIsAnError) {
  EXPECT_THROW(select_device({Kind::cuda, 999}), UsageError);
}

}  // namespace
}  // namespace saccade::gpu
