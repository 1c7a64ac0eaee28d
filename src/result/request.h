#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "result/frame.h"
#include "saccade/detection.h"

namespace saccade {

// For each of a model's labels, the lowest score that is kept. Infinity keeps none.
using ClassThresholds = std::vector<float>;

// What a network is asked to look at: a whole frame, or a part of one such as a crop.
struct InferenceRequest {
  Picture picture;  // All its planes lie inside `buffer`.
  std::shared_ptr<const Buffer> buffer;
  std::optional<Box> region;  // The only part that the network sees, in pixels as displayed.
  std::shared_ptr<const ClassThresholds> class_thresholds;  // Null for the model's own.
};

}  // namespace saccade
