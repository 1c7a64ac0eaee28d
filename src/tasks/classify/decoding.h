#pragma once

#include "tasks/rows.h"

// From a classifier's output to its classes, for the CPU and for kernels alike. tasks/team.h says
// what a team is.
namespace saccade::tasks {

// A network's output with one row for each sample, which has a value for each class.
struct ClassHead {
  int output = 0;
  int classes = 0;
  bool has_probabilities = false;  // Otherwise logits.
};

// The same, where each class applies or not whatever the others do.
struct MultilabelHead : ClassHead {};

// No class when the row's values are not numbers.
template <typename Team>
SACCADE_HOST_DEVICE inline Verdict decode_class(const ClassHead& head, const float* row,
                                                const Team& team) {
  const int own_count = (head.classes - team.rank + Team::size - 1) / Team::size;
  const RowValues own{row + team.rank, Team::size};
  Verdict best = best_of(own, own_count);
  best.class_id = best.class_id < 0 ? -1 : best.class_id * Team::size + team.rank;
  best = team.best(best);
  if (!head.has_probabilities && head.classes == 1) {
    best = {probability_of(row[0]), 0};
  } else if (!head.has_probabilities) {
    float sum = 0;
    for (int index = 0; index < own_count; ++index) {
      sum += expf(own[index] - best.score);
    }
    best.score = 1 / team.sum(sum);
  }
  return best.score >= 0 && best.score <= FLT_MAX ? Verdict{fabsf(best.score), best.class_id}
                                                  : Verdict{};
}

SACCADE_HOST_DEVICE inline int value_count(const MultilabelHead& head) {
  return head.classes;
}

// Each class's probability.
template <typename Team>
SACCADE_HOST_DEVICE inline void decode_values(const MultilabelHead& head, const float* row,
                                              float* values, const Team& team) {
  for (int index = team.rank; index < head.classes; index += Team::size) {
    const float score = head.has_probabilities ? row[index] : probability_of(row[index]);
    values[index] = score > 0 ? fminf(score, 1) : 0;
  }
}

}  // namespace saccade::tasks
