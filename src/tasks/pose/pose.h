#pragma once

#include "tasks/task.h"

namespace saccade::tasks {

// Keypoints for each object, as Ultralytics' pose models give them.
extern const Task pose;

}  // namespace saccade::tasks
