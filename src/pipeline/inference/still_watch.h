#pragma once

#include <memory>

#include "engine/engine.h"
#include "pipeline/inference/model_routing.h"

namespace saccade::pipeline {

// For one source with `skip_still`: what each frame is compared with, and which ones must be
// analysed whatever they show.
class StillWatch {
 public:
  // For each of the source's frames in order, with where it goes.
  engine::Comparison next(const Frame& frame, const std::shared_ptr<engine::Engine>& engine,
                          const Assignment& assignment);

 private:
  // A frame can only repeat the boxes of one for which all of this is the same.
  struct Period {
    double second = 0;
    int stream = 0;
    Picture form;
    std::shared_ptr<const result::ModelInfo> model;
    std::shared_ptr<const ClassThresholds> class_thresholds;
  };

  static bool are_same(const Period& one, const Period& other);

  std::weak_ptr<engine::Engine> engine_;
  Period period_;
  engine::Comparison comparison_;
};

}  // namespace saccade::pipeline
