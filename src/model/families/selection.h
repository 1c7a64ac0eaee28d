#pragma once

#include <span>
#include <string>

#include "model/options.h"
#include "result/request.h"

namespace saccade::model {

// What the options' classes and confidences ask of each label. Throws UsageError for a name that
// is no label in any letter case.
ClassThresholds class_thresholds(const ModelOptions& options, std::span<const std::string> labels,
                                 float default_confidence);

// With none above `weak`, but for those of the classes that are not wanted at all.
ClassThresholds lowered(ClassThresholds scores, float weak);

}  // namespace saccade::model
