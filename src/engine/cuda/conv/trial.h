#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <span>

#include "engine/cuda/conv/convolution.h"

namespace saccade::engine::cuda {

// Random operands, on which candidates for any of the given shapes are checked and timed.
class Trial {
 public:
  Trial(std::span<const kernels::ConvShape> shapes, std::size_t workspace_bytes);

  // Nothing when the candidate fails to launch or gives wrong results. One that is far slower than
  // `to_beat` is timed only roughly.
  std::optional<float> microseconds(const kernels::ConvShape& shape, const Convolution& candidate,
                                    float to_beat = INFINITY);

 private:
  bool is_correct(const kernels::ConvShape& shape, const kernels::ConvData& data,
                  const Convolution& candidate);
  float time(const kernels::ConvData& data, const Convolution& candidate, float to_beat);
  float time(const std::function<void()>& enqueue);

  Context context_;  // Its arena holds the output.
  gpu::DeviceBuffer operands_;
  std::optional<Element> operand_element_;  // Of the numbers that are in them now.
  gpu::DeviceBuffer weights_;
  gpu::DeviceBuffer bias_;
  gpu::DeviceBuffer mismatches_{sizeof(int)};
  gpu::Event start_{gpu::Event::Use::timing};
  gpu::Event end_{gpu::Event::Use::timing};
};

}  // namespace saccade::engine::cuda
