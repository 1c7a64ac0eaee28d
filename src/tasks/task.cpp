#include "tasks/task.h"

#include <algorithm>
#include <array>

namespace saccade::tasks {
namespace {

constexpr std::array<const Task*, 0> all_tasks{};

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
