#pragma once

#include <cfloat>
#include <cmath>
#include <cstddef>

#include "compute/operations.h"

// Reading a row of a network's output, for the CPU and for kernels alike.
namespace saccade::tasks {

struct RowValues {
  const float* first = nullptr;
  std::ptrdiff_t step = 1;

  SACCADE_HOST_DEVICE float operator[](int column) const { return first[column * step]; }
  SACCADE_HOST_DEVICE RowValues from(int column) const { return {first + column * step, step}; }
};

struct Verdict {
  float score = 0;
  int class_id = -1;  // Negative for a row that holds nothing.
};

// The first of the largest values. A NaN never wins.
SACCADE_HOST_DEVICE inline Verdict best_of(const RowValues& values, int count) {
  Verdict best{-FLT_MAX, -1};
  for (int index = 0; index < count; ++index) {
    const float value = values[index];
    if (value > best.score) {
      best = {value, index};
    }
  }
  return best;
}

// The best of the first `classes` logits, and its share of a softmax over `count` of them.
SACCADE_HOST_DEVICE inline Verdict best_by_softmax(const RowValues& logits, int classes,
                                                   int count) {
  const Verdict best = best_of(logits, classes);
  float sum = 0;
  for (int index = 0; index < count; ++index) {
    sum += expf(logits[index] - best.score);
  }
  return {1.0F / sum, best.class_id};
}

SACCADE_HOST_DEVICE inline float probability_of(float logit) {
  return 1.0F / (1.0F + expf(-logit));
}

}  // namespace saccade::tasks
