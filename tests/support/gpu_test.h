#pragma once

#include <gtest/gtest.h>

#include "base/error.h"
#include "gpu/device.h"

namespace saccade {

// The fixture for tests that need a card. Without one they report themselves skipped.
class GpuTest : public testing::Test {
 protected:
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
