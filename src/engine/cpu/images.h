#pragma once

#include <cstdint>

#include "engine/cpu/kernels.h"
#include "engine/cpu/task.h"
#include "graph/plan/plan.h"

namespace saccade::engine::cpu {

// The sizes of a view in the form that ConvStep describes.
struct Images {
  explicit Images(const graph::View& view)
      : samples(view.shape[0]),
        channels(view.shape[1]),
        rows(view.shape[2]),
        columns(view.shape[3]),
        pitch(view.strides[3]) {}

  std::int64_t pixels() const { return samples * rows * columns; }
  std::int64_t pixel(std::int64_t sample, std::int64_t row, std::int64_t column) const {
    return (sample * rows + row) * columns + column;
  }

  std::int64_t samples;
  std::int64_t channels;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t pitch;
};

// For the first filter of the first pixel.
inline Target target_of(const graph::ConvStep& step, const float* bias, const Bindings& bindings) {
  return {bindings.at(step.output),
          step.output.strides[3],
          bias,
          step.residual ? bindings.at(*step.residual) : nullptr,
          step.residual ? step.residual->strides[3] : 0,
          step.conv.epilogue};
}

}  // namespace saccade::engine::cpu
