#include "pipeline/station.h"

#include <algorithm>
#include <utility>

namespace saccade::pipeline {

Station::Station(StationSetup setup, Runner::Callbacks callbacks)
    : decoding_(std::move(setup.decoding)),
      callbacks_(std::move(callbacks)),
      runner_(std::make_unique<Runner>(std::move(setup.runner), callbacks_)) {}

void Station::swap(RunnerSetup setup) {
  auto runner = std::make_unique<Runner>(std::move(setup), callbacks_);
  std::unique_lock lock(mutex_);
  if (cancelled_) {
    return;
  }
  draining_ = std::exchange(runner_, std::move(runner));
  lock.unlock();
  draining_->drain();
  lock.lock();
  earlier_counts_ += draining_->counts();
  // Freeing an engine takes long, and frames must not wait for that.
  runner = std::move(draining_);
  lock.unlock();
}

bool Station::submit(Job job) {
  const std::lock_guard lock(mutex_);
  return runner_->submit(std::move(job));
}

void Station::cancel_at(std::optional<Clock::time_point> time) {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  for (Runner* runner : {runner_.get(), draining_.get()}) {
    if (runner != nullptr) {
      time ? runner->cancel_at(*time) : runner->cancel();
    }
  }
}

BatchCounts Station::counts() const {
  const std::lock_guard lock(mutex_);
  BatchCounts counts = earlier_counts_;
  counts += runner_->counts();
  return draining_ ? counts += draining_->counts() : counts;
}

bool Station::is_idle() const {
  const std::lock_guard lock(mutex_);
  return runner_->is_idle() && !draining_;
}

Clock::duration Station::longest_turn() const {
  const std::lock_guard lock(mutex_);
  return std::max(runner_->longest_turn(),
                  draining_ ? draining_->longest_turn() : Clock::duration{});
}

}  // namespace saccade::pipeline
