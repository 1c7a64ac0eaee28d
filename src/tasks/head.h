#pragma once

#include <span>
#include <variant>

#include "result/object.h"
#include "result/request.h"
#include "tasks/classify/decoding.h"
#include "tasks/detect/decoding.h"

namespace saccade::tasks {

// How a network's outputs become a prediction. The CPU decodes with decode() below, and the GPU
// with kernels/heads, by the same functions.
using Head = std::variant<BoxHead, ClassHead>;

// `outputs` are all the graph's, each dense and for a whole batch. `class_thresholds` may be null.
result::Prediction decode(const Head& head, std::span<const float* const> outputs, int sample,
                          const Placement& placement, const ClassThresholds* class_thresholds);

inline result::Prediction prediction_of(const Verdict& best) {
  if (best.class_id < 0) {
    return {};
  }
  return {{}, {}, result::Classification{best.score, best.class_id}};
}

}  // namespace saccade::tasks
