#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string_view>

#include "base/error.h"
#include "gpu/device.h"

namespace saccade {

// The fixture for tests that need a card. Without one they report themselves skipped.
// With SACCADE_REQUIRE_GPU=1, one that skips for any reason fails.
class GpuTest : public testing::Test {
 protected:
  ~GpuTest() override {
    const char* required = std::getenv("SACCADE_REQUIRE_GPU");
    if (IsSkipped() && required != nullptr && std::string_view(required) == "1") {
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

 private:
  gpu::Device device_;
};

}  // namespace saccade
