#include "pipeline/sources/scene_watch.h"

#include <utility>

namespace saccade::pipeline {
namespace {

// A detector may see a small object in only some of its frames.
constexpr double least_quiet_seconds = 1;

}  // namespace

void SceneWatch::note(double pts, bool is_quiet) {
  const std::lock_guard lock(mutex_);
  pts_ = pts;
  quiet_since_ = is_quiet ? std::optional(quiet_since_.value_or(pts)) : std::nullopt;
}

bool SceneWatch::is_quiet() const {
  const std::lock_guard lock(mutex_);
  return quiet_since_ && pts_ - *quiet_since_ >= least_quiet_seconds;
}

bool SceneWatch::give_verdict(bool is_taken) {
  const std::lock_guard lock(mutex_);
  if (interrupted_) {
    return false;
  }
  verdict_ = is_taken;
  changed_.notify_one();
  return true;
}

bool SceneWatch::wait_for_verdict() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return verdict_ || interrupted_; });
  return std::exchange(verdict_, std::nullopt).value_or(false);
}

void SceneWatch::interrupt() {
  const std::lock_guard lock(mutex_);
  interrupted_ = true;
  changed_.notify_one();
}

}  // namespace saccade::pipeline
