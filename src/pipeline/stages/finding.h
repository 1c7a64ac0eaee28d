#pragma once

#include <optional>

#include "pipeline/stages/second_stage.h"

namespace saccade::pipeline {

// What a second stage has made of one crop.
struct Finding {
  result::Attribute attribute;
  double certainty = 1;  // That every symbol of a reading is right.
};

// Nothing when the network found nothing. A finding may be too weak to report.
std::optional<Finding> interpret(const Classifier& classifier,
                                 const result::Prediction& prediction);

bool is_reported(const Classifier& classifier, const result::Attribute& attribute);

// Whether it looks at a box of that size.
bool is_large_enough(const Classifier& classifier, const Box& box);

// The box that a classifier should see, given the finding of the one that it comes after about that
// crop. Nothing when it has no work there.
std::optional<Box> crop_after(const Classifier& classifier, const result::Attribute& earlier,
                              const Box& crop);

}  // namespace saccade::pipeline
