#include "service/network.h"

#include <algorithm>
#include <utility>

#include "model/families/selection.h"

namespace saccade::service {

NetworkKey::NetworkKey(const model::ModelOptions& whole)
    : options{.name = whole.name,
              .path = whole.path,
              .family = whole.family,
              .labels = whole.labels,
              .iou = whole.iou,
              .size = whole.size,
              .preprocessing = whole.preprocessing,
              .precision = whole.precision},
      files{FileStamp(whole.path), FileStamp(whole.labels)} {}

bool NetworkKey::is_met_by(const NetworkKey& other, const std::string& its_name) const {
  model::ModelOptions wanted = options;
  wanted.path = other.options.path;
  wanted.labels = other.options.labels;
  if (wanted.name == its_name && other.options.name.empty()) {
    wanted.name.clear();
  }
  return wanted == other.options && files == other.files &&
         graph::has_weights(options.path, other.weights);
}

// With one confidence, every weak box ranks below every reported one. With several, one class's
// weak boxes could take the places of another's reported ones.
int boxes_needed(const model::ModelOptions& options, const track::TrackerOptions& tracker) {
  return tracker.enabled && !options.class_confidence.empty() ? model::max_detections_limit
                                                              : options.max_detections;
}

pipeline::Assignment assign(const model::ModelOptions& options, const CompiledNetwork& network,
                            const track::TrackerOptions& tracker,
                            const CompiledNetwork& of_the_run) {
  auto model = std::make_shared<result::ModelInfo>(network.model());
  model->class_thresholds =
      model::class_thresholds(options, model->labels, network.default_confidence);
  model->confidence = std::ranges::min(model->class_thresholds);
  model->max_detections = options.max_detections;
  model->is_extra = model->sha256 != of_the_run.model().sha256;
  ClassThresholds asked = pipeline::scores_for_lanes(model->class_thresholds, tracker);
  return {.model = std::move(model),
          .class_thresholds = asked == network.class_thresholds
                                  ? nullptr
                                  : std::make_shared<const ClassThresholds>(std::move(asked))};
}

}  // namespace saccade::service
