#pragma once

#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "gpu/cuda_owners.h"

namespace saccade {

// FP16 numbers on the card, and their values on the host.
class DeviceHalves {
 public:
  // Seeded, from -limit to limit. With a limit of NaN they are all poison.
  DeviceHalves(std::size_t count, float limit, unsigned seed = 0)
      : buffer_(count * sizeof(__half)) {
    std::mt19937 random(seed);
    std::vector<__half> halves(count);
    for (__half& half : halves) {
      half = __float2half(limit * std::uniform_real_distribution<float>(-1, 1)(random));
    }
    gpu::check(cudaMemcpy(buffer_.data(), halves.data(), buffer_.size(), cudaMemcpyDefault),
               "upload");
    gpu::check(cudaDeviceSynchronize(), "upload");
  }

  __half* data() const { return buffer_.data<__half>(); }

  std::vector<float> values() const {
    std::vector<__half> halves(buffer_.size() / sizeof(__half));
    gpu::check(cudaDeviceSynchronize(), "finish");
    gpu::check(cudaMemcpy(halves.data(), buffer_.data(), buffer_.size(), cudaMemcpyDefault),
               "download");
    return {halves.begin(), halves.end()};
  }

  // The first element that is not as expected, or -1. Where NaN is expected, poison must remain.
  std::ptrdiff_t first_difference(const std::vector<float>& expected) const {
    const std::vector<float> found = values();
    const auto agree = [](float have, float want) {
      return std::isnan(want) ? std::isnan(have)
                              : std::abs(have - want) <= 4e-3F * (1 + std::abs(want));
    };
    const auto place = std::mismatch(found.begin(), found.end(), expected.begin(), agree).first;
    return place == found.end() ? -1 : place - found.begin();
  }

 private:
  gpu::DeviceBuffer buffer_;
};

}  // namespace saccade
