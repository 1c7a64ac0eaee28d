#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <vector>

#include "gpu/cuda_owners.h"

namespace saccade::kernels {

// Device memory that starts as NaNs, between two bands that no kernel may touch.
class GuardedBuffer {
 public:
  static constexpr std::byte poison{0xFF};

  GuardedBuffer(std::size_t bytes, const gpu::Stream& stream) : memory_(bytes + 2 * band) {
    gpu::check(cudaMemsetAsync(memory_.data(), 0xFF, memory_.size(), stream.view()), "poisoning");
  }

  template <typename T>
  GuardedBuffer(const std::vector<T>& values, const gpu::Stream& stream)
      : GuardedBuffer(values.size() * sizeof(T), stream) {
    gpu::copy_async(data<T>(), values.data(), values.size() * sizeof(T), stream.view());
    stream.synchronize();
  }

  template <typename T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(memory_.data() + band);
  }

  // Fails the test if a band was written.
  std::vector<std::byte> download(const gpu::Stream& stream) const {
    std::vector<std::byte> all(memory_.size());
    gpu::copy_async(all.data(), memory_.data(), all.size(), stream.view());
    stream.synchronize();
    EXPECT_EQ(std::count(all.begin(), all.begin() + band, poison), band) << "before the buffer";
    EXPECT_EQ(std::count(all.end() - band, all.end(), poison), band) << "after the buffer";
    return {all.begin() + band, all.end() - band};
  }

 private:
  static constexpr std::ptrdiff_t band = 4096;

  gpu::DeviceBuffer memory_;
};

}  // namespace saccade::kernels
