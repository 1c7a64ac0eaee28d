#pragma once

#include "tasks/task.h"

namespace saccade::tasks {

// Boxes at any angle, as Ultralytics' OBB models give them.
extern const Task oriented;

}  // namespace saccade::tasks
