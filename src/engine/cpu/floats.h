#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

namespace saccade::engine::cpu {

// Zeros that start on a cache line. Many of them lie on huge pages, where the system has those.
class Floats {
 public:
  explicit Floats(std::size_t count);

  float* data() const { return memory_.get(); }

 private:
  std::unique_ptr<float, void (*)(void*)> memory_{nullptr, std::free};
};

}  // namespace saccade::engine::cpu
