#include "tasks/task.h"

#include <algorithm>
#include <array>

#include "tasks/oriented/oriented.h"
#include "tasks/pose/pose.h"
#include "tasks/segment/segment.h"

namespace saccade::tasks {
namespace {

constexpr std::array all_tasks{&pose, &segment, &oriented};

template <typename Condition>
const Task* first_that(const Condition& holds) {
  const auto* const found = std::ranges::find_if(all_tasks, holds);
  return found == all_tasks.end() ? nullptr : *found;
}

}  // namespace

const Task* find_task(const graph::OnnxModel& model) {
  return first_that([&](const Task* task) { return task->claims(model); });
}

const Task* find_task(result::ExtraKind kind) {
  return first_that([&](const Task* task) { return task->kind == kind; });
}

}  // namespace saccade::tasks
