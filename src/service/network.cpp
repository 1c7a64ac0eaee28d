#include "service/network.h"

#include <algorithm>
#include <utility>

#include "model/families/selection.h"
#include "service/source_checks.h"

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
// weak boxes could take the places of another's reported ones. Blurring needs them all.
int boxes_needed(const model::ModelOptions& options, const config::Config& config) {
  const bool needs_all =
      (config.tracker.enabled && !options.class_confidence.empty()) || !config.privacy.blur.empty();
  return needs_all ? model::max_detections_limit : options.max_detections;
}

pipeline::Assignment assign(const model::ModelOptions& options, const CompiledNetwork& network,
                            const config::Config& config, const CompiledNetwork& of_the_run) {
  auto model = std::make_shared<result::ModelInfo>(network.model());
  model->class_thresholds =
      model::class_thresholds(options, model->labels, network.default_confidence);
  model->confidence = std::ranges::min(model->class_thresholds);
  model->max_detections = options.max_detections;
  model->is_extra = model->sha256 != of_the_run.model().sha256;
  ClassThresholds asked = pipeline::scores_for_lanes(model->class_thresholds, config.tracker);
  if (const std::vector<std::string>& blur = config.privacy.blur; !blur.empty()) {
    model->blur = {blur, blurred_classes(blur, model->labels), asked};
    // A class that `classes` leaves out would have had this confidence.
    const float weak = std::min(config.tracker.weak_confidence,
                                options.confidence.value_or(network.default_confidence));
    for (std::size_t index = 0; index < asked.size(); ++index) {
      asked[index] = model->blur.classes[index] ? std::min(asked[index], weak) : asked[index];
    }
  }
  return {.model = std::move(model),
          .class_thresholds = asked == network.class_thresholds
                                  ? nullptr
                                  : std::make_shared<const ClassThresholds>(std::move(asked))};
}

}  // namespace saccade::service
