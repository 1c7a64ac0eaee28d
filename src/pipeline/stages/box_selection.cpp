#include "pipeline/stages/box_selection.h"

#include <algorithm>

#include "model/options.h"

namespace saccade::pipeline {

std::vector<Box> boxes_to_blur(const std::vector<result::Object>& objects,
                               const result::ModelInfo& model, const Picture& picture) {
  std::vector<Box> boxes;
  if (model.blur.labels.empty()) {
    return boxes;
  }
  if (std::ssize(objects) >= model::max_detections_limit) {
    return {{0, 0, static_cast<float>(picture.display_width),
             static_cast<float>(picture.display_height)}};
  }
  for (const result::Object& object : objects) {
    if (model.blur.classes[object.class_id]) {
      boxes.push_back(object.box);
    }
  }
  return boxes;
}

void keep_wanted(std::vector<result::Object>& objects, const result::ModelInfo& model) {
  if (!model.blur.labels.empty()) {
    std::erase_if(objects, [&](const result::Object& each) {
      return each.score < model.blur.thresholds_without[each.class_id];
    });
  }
  std::ptrdiff_t surplus = std::ssize(objects) - model.max_detections;
  if (model.max_detections == 0 || surplus <= 0) {
    return;
  }
  // Weak boxes give way first.
  const auto gives_way = [&](const result::Object& each) {
    return each.score < model.least_score(each.class_id) && surplus-- > 0;
  };
  objects.erase(objects.begin(),
                std::remove_if(objects.rbegin(), objects.rend(), gives_way).base());
  objects.resize(model.max_detections);
}

}  // namespace saccade::pipeline
