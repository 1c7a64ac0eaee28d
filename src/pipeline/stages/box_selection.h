#pragma once

#include <vector>

#include "result/object.h"
#include "result/source.h"

// An engine that is shared, or that also looks for what to blur, gives more boxes than one source
// wants. These two take its whole answer, best first.
namespace saccade::pipeline {

// Those to be blurred. When the engine had no room for all that it found, that is the whole frame.
std::vector<Box> boxes_to_blur(const std::vector<result::Object>& objects,
                               const result::ModelInfo& model, const Picture& picture);

// Leaves those for the tracker and the records, which are the same with blurring as without.
void keep_wanted(std::vector<result::Object>& objects, const result::ModelInfo& model);

}  // namespace saccade::pipeline
