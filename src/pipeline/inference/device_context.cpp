#include "pipeline/inference/device_context.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "pipeline/inference/framing.h"

namespace saccade::pipeline {

const Assignment* DeviceContext::ActiveRunners::find(const SourceModel* keys) const {
  if (keys == nullptr || !assignments) {
    return usual;
  }
  const auto found = assignments->find(*keys);
  return found == assignments->end() ? nullptr : &found->second;
}

DeviceContext::DeviceContext(DeviceSetup setup, Runner::Callbacks callbacks)
    : decoding_(std::move(setup.decoding)),
      callbacks_(std::move(callbacks)),
      current_(start_runners(std::move(setup.routing), {})),
      all_(current_.runners) {}

// An engine's lanes take one thread each, so an engine that stays must keep its runner.
DeviceContext::ActiveRunners DeviceContext::start_runners(ModelRouting routing,
                                                          const Runners& at_work) const {
  static const Assignment to_the_first;
  ActiveRunners active{.assignments = std::move(routing.assignments)};
  active.usual = active.assignments ? &active.assignments->at({}) : &to_the_first;
  for (RunnerSetup& setup : routing.runners) {
    const auto same = std::ranges::find_if(at_work, [&](const std::shared_ptr<Runner>& runner) {
      return runner->setup().engine == setup.engine && runner->setup().model == setup.model;
    });
    if (same == at_work.end()) {
      active.runners.push_back(std::make_shared<Runner>(std::move(setup), callbacks_));
    } else {
      active.runners.emplace_back(*same)->set_waiting_bytes(setup.waiting_bytes);
    }
  }
  return active;
}

void DeviceContext::begin_swap(ModelRouting routing) {
  // Only a swap changes the active runners, so this one may read them without the lock.
  ActiveRunners active = start_runners(std::move(routing), current_.runners);
  const std::lock_guard lock(mutex_);
  if (cancelled_) {
    return;
  }
  for (const std::shared_ptr<Runner>& runner : active.runners) {
    if (std::ranges::count(all_, runner) == 0) {
      all_.push_back(runner);
    }
  }
  leaving_ = std::exchange(current_, std::move(active));
}

void DeviceContext::end_swap() {
  // They end last, outside the lock: freeing an engine takes long, and frames must not wait.
  Runners left_over;
  std::unique_lock lock(mutex_);
  leaving_ = {};
  std::ranges::copy_if(all_, std::back_inserter(left_over), [&](const auto& runner) {
    return std::ranges::count(current_.runners, runner) == 0;
  });
  lock.unlock();
  for (const std::shared_ptr<Runner>& runner : left_over) {
    runner->drain();
  }
  lock.lock();
  for (const std::shared_ptr<Runner>& runner : left_over) {
    earlier_counts_ += runner->counts();
  }
  all_ = current_.runners;
}

// With the lock held, or a whole swap could pass between reading the keys and using them.
DeviceContext::Place DeviceContext::place_of(const SourceRun& run) const {
  const std::shared_ptr<const SourceModel> keys = run.model();
  for (const ActiveRunners* active : {&current_, &leaving_}) {
    if (const Assignment* assignment = active->find(keys.get())) {
      return {active->runners[assignment->runner].get(), assignment};
    }
  }
  return {};
}

bool DeviceContext::submit(FrameJob frame, const SourceRun& run, StillWatch& watch) {
  Job job{.request = {frame.result.frame.picture, frame.result.frame.buffer},
          .source = run.id(),
          .sequence = frame.sequence,
          .max_wait = frame.max_wait,
          .when_full = frame.when_full};
  result::FrameResult& result = job.frame.emplace(std::move(frame)).result;
  std::unique_lock lock(mutex_);
  if (const Place place = place_of(run); place.runner != nullptr) {
    result.model = place.model();
    job.request.class_thresholds = place.assignment->class_thresholds;
    set_framing(job.request, run.options(), *place.runner->setup().engine);
    result.region = job.request.region;
    if (run.options().skip_still) {
      job.comparison = watch.next(result.frame, place.runner->setup().engine, *place.assignment);
    }
    return place.runner->submit(std::move(job));
  }
  lock.unlock();
  std::vector<Job> refused;
  refused.push_back(std::move(job));
  callbacks_.finished(std::move(refused));
  return false;
}

std::shared_ptr<const result::ModelInfo> DeviceContext::model_of(const SourceRun& run) const {
  const std::lock_guard lock(mutex_);
  const Place place = place_of(run);
  return place.runner == nullptr ? nullptr : place.model();
}

void DeviceContext::cancel_at(std::optional<Clock::time_point> time) {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  for (const std::shared_ptr<Runner>& runner : all_) {
    time ? runner->cancel_at(*time) : runner->cancel();
  }
}

BatchCounts DeviceContext::counts() const {
  const std::lock_guard lock(mutex_);
  BatchCounts counts = earlier_counts_;
  for (const std::shared_ptr<Runner>& runner : all_) {
    counts += runner->counts();
  }
  return counts;
}

bool DeviceContext::is_idle() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(all_, &Runner::is_idle);
}

Clock::duration DeviceContext::longest_turn() const {
  const std::lock_guard lock(mutex_);
  Clock::duration longest{};
  for (const std::shared_ptr<Runner>& runner : all_) {
    longest = std::max(longest, runner->longest_turn());
  }
  return longest;
}

}  // namespace saccade::pipeline
