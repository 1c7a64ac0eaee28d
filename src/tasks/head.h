#pragma once

#include <span>
#include <variant>

#include "result/object.h"
#include "result/request.h"
#include "tasks/classify/decoding.h"
#include "tasks/detect/decoding.h"
#include "tasks/embed/decoding.h"
#include "tasks/text/decoding.h"

namespace saccade::tasks {

// How a network's outputs become a prediction. The CPU decodes with decode() below, and the GPU
// with kernels/heads, by the same functions.
using Head = std::variant<BoxHead, ClassHead, MultilabelHead, TextHead, EmbeddingHead>;

// `outputs` are all the graph's, each dense and for a whole batch. `class_thresholds` may be null.
result::Prediction decode(const Head& head, std::span<const float* const> outputs, int sample,
                          const Placement& placement, const ClassThresholds* class_thresholds);

// From what either device has decoded of one sample.
result::Prediction prediction_of(const ClassHead& head, std::span<const Verdict> verdicts);
result::Prediction prediction_of(const TextHead& head, std::span<const Verdict> verdicts);
result::Prediction prediction_of(const MultilabelHead& head, std::vector<float> values);
result::Prediction prediction_of(const EmbeddingHead& head, std::vector<float> values);

// How many rows of classes a sample has.
inline int row_count(const ClassHead& /*head*/) {
  return 1;
}

inline int row_count(const TextHead& head) {
  return head.steps;
}

}  // namespace saccade::tasks
