#include "tasks/head.h"

namespace saccade::tasks {

result::Prediction decode(const Head& head, std::span<const float* const> outputs, int sample,
                          const Placement& placement, const ClassThresholds* class_thresholds) {
  if (const auto* classes = std::get_if<ClassHead>(&head)) {
    return prediction_of(decode_class(*classes, outputs[classes->output], sample));
  }
  const auto& boxes = std::get<BoxHead>(head);
  return find_objects(boxes.format, boxes.class_ids,
                      sample_of(boxes.pick(outputs), boxes.format, sample), placement,
                      class_thresholds != nullptr ? *class_thresholds : boxes.class_thresholds);
}

}  // namespace saccade::tasks
