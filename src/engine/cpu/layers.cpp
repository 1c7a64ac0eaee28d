#include "engine/cpu/layers.h"

#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "engine/cpu/chain.h"
#include "engine/cpu/expectation.h"
#include "engine/cpu/images.h"
#include "graph/routine.h"

namespace saccade::engine::cpu {
namespace {

constexpr float lowest = -std::numeric_limits<float>::infinity();

void keep_larger(float* largest, const float* values, std::int64_t count) {
#pragma omp simd
  for (std::int64_t index = 0; index < count; ++index) {
    largest[index] = values[index] > largest[index] ? values[index] : largest[index];
  }
}

// Pools along one axis of the window, for one output position. Of the `positions` in the input,
// which lie `pitch` apart, each has `length` floats.
void pool_axis(const Window& window, int axis, std::int64_t position, const float* input,
               std::int64_t positions, std::int64_t pitch, std::int64_t length, float* output) {
  std::fill_n(output, length, lowest);
  const std::int64_t first = position * window.stride[axis] - window.pad_before[axis];
  const std::int64_t end = std::min(first + window.size[axis], positions);
  for (std::int64_t source = std::max<std::int64_t>(first, 0); source < end; ++source) {
    keep_larger(output, input + source * pitch, length);
  }
}

// Down, then across: a 13x13 window takes 26 comparisons rather than 169.
void pool_once(const graph::MaxPoolStep& step, const Bindings& bindings) {
  const Images from(step.input);
  const Images to(step.output);
  const std::int64_t channels = from.channels;
#pragma omp parallel if (from.pixels() * channels >= parallel_elements)
  {
    std::vector<float> pooled_row(from.columns * channels);
#pragma omp for schedule(static)
    for (std::int64_t row = 0; row < to.samples * to.rows; ++row) {
      for (std::int64_t column = 0; column < from.columns; ++column) {
        const float* top =
            bindings.at(step.input) + from.pixel(row / to.rows, 0, column) * from.pitch;
        pool_axis(step.window, 0, row % to.rows, top, from.rows, from.columns * from.pitch,
                  channels, pooled_row.data() + column * channels);
      }
      float* output = bindings.at(step.output) + row * to.columns * to.pitch;
      for (std::int64_t column = 0; column < to.columns; ++column) {
        pool_axis(step.window, 1, column, pooled_row.data(), from.columns, channels, channels,
                  output + column * to.pitch);
      }
    }
  }
}

struct Operand {
  char transposed;
  std::int64_t pitch;
};

// The stride of an axis of length 1 says nothing, and such a matrix is its own transpose in memory.
Operand operand_of(const graph::View& view) {
  const bool swapped = view.shape[1] > 1 && view.shape[2] > 1 && view.strides[2] != 1;
  return swapped ? Operand{'T', view.shape[1]} : Operand{'N', view.shape[2]};
}

void softmax_row(const float* input, float* output, std::int64_t columns) {
  float largest = lowest;
#pragma omp simd reduction(max : largest)
  for (std::int64_t column = 0; column < columns; ++column) {
    largest = input[column] > largest ? input[column] : largest;
  }
  std::array<float, 1024> shifted;
  double sum = 0;
  for (std::int64_t first = 0; first < columns; first += std::ssize(shifted)) {
    const auto count = static_cast<int>(std::min(columns - first, std::ssize(shifted)));
#pragma omp simd
    for (int index = 0; index < count; ++index) {
      shifted[index] = input[first + index] - largest;
    }
    exponentials(shifted.data(), output + first, count);
    float part = 0;
#pragma omp simd reduction(+ : part)
    for (int index = 0; index < count; ++index) {
      part += output[first + index];
    }
    sum += part;
  }
  const auto scale = static_cast<float>(1 / sum);
#pragma omp simd
  for (std::int64_t column = 0; column < columns; ++column) {
    output[column] *= scale;
  }
}

void normalize_row(const graph::LayerNorm& norm, const float* input, float* output,
                   std::int64_t columns) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::int64_t column = 0; column < columns; ++column) {
    sum += input[column];
  }
  const float mean = sum / static_cast<float>(columns);
  float squares = 0;
#pragma omp simd reduction(+ : squares)
  for (std::int64_t column = 0; column < columns; ++column) {
    squares += (input[column] - mean) * (input[column] - mean);
  }
  const float gain = 1 / std::sqrt(squares / static_cast<float>(columns) + norm.epsilon);
  const float* scale = norm.scale->reals.data();
  const float* bias = norm.bias->reals.data();
#pragma omp simd
  for (std::int64_t column = 0; column < columns; ++column) {
    output[column] = (input[column] - mean) * gain * scale[column] + bias[column];
  }
}

template <typename Step, typename Operation>
void for_each_row(const Step& step, const Bindings& bindings, const Operation& operation) {
  const std::int64_t rows = step.input.shape[0];
  const std::int64_t columns = step.input.shape[1];
  const float* input = bindings.at(step.input);
  float* output = bindings.at(step.output);
#pragma omp parallel for schedule(static) if (rows * columns >= parallel_elements)
  for (std::int64_t row = 0; row < rows; ++row) {
    operation(input + row * columns, output + row * columns, columns);
  }
}

}  // namespace

void run_layer(const graph::MaxPoolStep& step, const Bindings& bindings) {
  const std::int64_t channels = step.input.shape[1];
  graph::View input = step.input;
  for (int level = 0; level < step.levels; ++level) {
    const graph::View output = graph::narrowed(step.output, 1, level * channels, channels);
    pool_once({step.window, input, output}, bindings);
    input = output;
  }
}

void run_layer(const graph::MatMulStep& step, const Bindings& bindings) {
  const std::int64_t rows = step.output.shape[1];
  const std::int64_t columns = step.output.shape[2];
  const std::int64_t depth = step.left.shape[2];
  const Operand left = operand_of(step.left);
  const Operand right = operand_of(step.right);
  for (std::int64_t matrix = 0; matrix < step.output.shape[0]; ++matrix) {
    const dnnl_status_t status =
        dnnl_sgemm(left.transposed, right.transposed, rows, columns, depth, 1,
                   bindings.at(step.left) + matrix * step.left.strides[0], left.pitch,
                   bindings.at(step.right) + matrix * step.right.strides[0], right.pitch, 0,
                   bindings.at(step.output) + matrix * rows * columns, columns);
    if (status != dnnl_success) {
      throw Error("oneDNN could not multiply two matrices: status " + std::to_string(status));
    }
  }
}

void run_layer(const graph::SoftmaxStep& step, const Bindings& bindings) {
  for_each_row(step, bindings, softmax_row);
}

void run_layer(const graph::LayerNormStep& step, const Bindings& bindings) {
  for_each_row(step, bindings, [&](const float* input, float* output, std::int64_t columns) {
    normalize_row(step.norm, input, output, columns);
  });
}

void run_layer(const graph::RoutineStep& step, const Bindings& bindings) {
  constexpr std::int64_t most_parts = 64;
  const std::int64_t positions = graph::count_positions(step);
  const std::int64_t work = graph::element_count(step.inputs[0].shape) / parallel_elements;
  const std::int64_t parts = std::min({positions, work + 1, most_parts});
#pragma omp parallel for schedule(static) if (parts > 1)
  for (std::int64_t part = 0; part < parts; ++part) {
    const std::int64_t first = positions * part / parts;
    const std::int64_t last = positions * (part + 1) / parts;
    if (is_short_expectation(step)) {
      run_expectation(step, bindings, first, last);
    } else {
      graph::run_routine(step, bindings.storages, first, last);
    }
  }
}

}  // namespace saccade::engine::cpu
