#pragma once

#include "tasks/task.h"

// A pose model's one output is a detector's table, with the keypoints in its last columns.
namespace saccade::tasks {

bool is_pose_model(const graph::OnnxModel& model);

ExtraOutput split_off_keypoints(graph::Graph& graph, const graph::OnnxModel& model);

}  // namespace saccade::tasks
