#pragma once

#include "tasks/task.h"

namespace saccade::tasks {

// A mask for each object, as Ultralytics' and RF-DETR's segmentation models give them.
extern const Task segment;

}  // namespace saccade::tasks
