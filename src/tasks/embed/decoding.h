#pragma once

#include "tasks/rows.h"

// From an embedder's output to a unit vector, for the CPU and for kernels alike.
namespace saccade::tasks {

// A network's output with one row of features for each sample.
struct EmbeddingHead {
  int output = 0;
  int length = 0;
};

SACCADE_HOST_DEVICE inline int value_count(const EmbeddingHead& head) {
  return head.length;
}

// All zeros for a row that has no direction.
template <typename Team>
SACCADE_HOST_DEVICE inline void decode_values(const EmbeddingHead& head, const float* row,
                                              float* values, const Team& team) {
  float squares = 0;
  for (int index = team.rank; index < head.length; index += Team::size) {
    squares += row[index] * row[index];
  }
  const float length = sqrtf(team.sum(squares));
  for (int index = team.rank; index < head.length; index += Team::size) {
    values[index] = length > 0 && length <= FLT_MAX ? row[index] / length : 0;
  }
}

}  // namespace saccade::tasks
