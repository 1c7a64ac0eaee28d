#pragma once

#include "tasks/rows.h"

// From a classifier's output to its likeliest class, for the CPU and for kernels alike.
namespace saccade::tasks {

// A network's output with one row for each sample, which has a value for each class.
struct ClassHead {
  int output = 0;
  int classes = 0;
  bool has_probabilities = false;  // Otherwise logits.
};

// No class when the row's values are not numbers.
SACCADE_HOST_DEVICE inline Verdict decode_class(const ClassHead& head, const float* output,
                                                int sample) {
  const RowValues row{output + static_cast<std::ptrdiff_t>(sample) * head.classes};
  Verdict best;
  if (head.has_probabilities) {
    best = best_of(row, head.classes);
  } else if (head.classes > 1) {
    best = best_by_softmax(row, head.classes, head.classes);
  } else {
    best = {probability_of(row[0]), 0};
  }
  return best.score >= 0 && best.score <= FLT_MAX ? Verdict{fabsf(best.score), best.class_id}
                                                  : Verdict{};
}

}  // namespace saccade::tasks
