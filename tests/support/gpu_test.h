#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string_view>

#include "base/error.h"
#include "gpu/device.h"

namespace saccade {

// The fixture for tests that need a card. Without one they report themselves skipped.
// With SACCADE_REQUIRE_GPU=1, one that skips fails, unless it is a HopperTest on another card.
class GpuTest : public testing::Test {
 protected:
  ~GpuTest() override {
    const char* required = std::getenv("SACCADE_REQUIRE_GPU");
    if (IsSkipped() && !is_for_another_card_ && required != nullptr &&
        std::string_view(required) == "1") {
      ADD_FAILURE() << "SACCADE_REQUIRE_GPU is 1, and this test was skipped";
    }
  }

  void SetUp() override {
    try {
      device_ = gpu::select_device({gpu::DeviceChoice::Kind::cuda}).value();
    } catch (const UsageError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  const gpu::Device& device() const { return device_; }

  void skip_without_hopper() {
    is_for_another_card_ = !IsSkipped() && !device_.has_hopper_features();
    if (is_for_another_card_) {
      GTEST_SKIP() << "the card is not a Hopper";
    }
  }

 private:
  gpu::Device device_;
  bool is_for_another_card_ = false;
};

// For tests of the kernels that only Hopper runs.
class HopperTest : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    skip_without_hopper();
  }
};

}  // namespace saccade
