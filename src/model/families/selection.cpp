#include "model/families/selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/labels.h"
#include "base/text.h"

namespace saccade::model {
namespace {

constexpr float never = std::numeric_limits<float>::infinity();

std::vector<std::size_t> find_label(std::span<const std::string> labels, const std::string& name,
                                    std::string_view key) {
  std::vector<std::size_t> found = find_classes(labels, name);
  if (found.empty()) {
    throw UsageError(fmt::format("model.{}: the model has no label '{}'{}", key, name,
                                 did_you_mean(nearest(name, labels))));
  }
  return found;
}

}  // namespace

ClassThresholds class_thresholds(const ModelOptions& options, std::span<const std::string> labels,
                                 float default_confidence) {
  const float confidence = options.confidence.value_or(default_confidence);
  ClassThresholds scores(labels.size(), options.classes.empty() ? confidence : never);
  for (const std::string& name : options.classes) {
    for (const std::size_t index : find_label(labels, name, "classes")) {
      scores[index] = confidence;
    }
  }
  for (const auto& [name, own] : options.class_confidence) {
    for (const std::size_t index : find_label(labels, name, "class_confidence")) {
      if (std::isfinite(scores[index])) {
        scores[index] = own;
      }
    }
  }
  return scores;
}

ClassThresholds lowered(ClassThresholds scores, float weak) {
  for (float& score : scores) {
    score = std::isfinite(score) ? std::min(score, weak) : score;
  }
  return scores;
}

}  // namespace saccade::model
