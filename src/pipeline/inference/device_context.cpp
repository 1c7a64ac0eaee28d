#include "pipeline/inference/device_context.h"

#include <algorithm>
#include <iterator>
#include <thread>
#include <utility>

#include "pipeline/inference/framing.h"

namespace saccade::pipeline {
namespace {

constexpr std::chrono::milliseconds engine_poll_interval(5);

bool runs(const Runner& runner, const DetectorSetup& detector, const EngineSet::EnginePtr& engine) {
  return runner.setup().engine == engine && runner.setup().model == detector.model;
}

}  // namespace

DeviceContext::ActiveRouting::ActiveRouting(ModelRouting routing)
    : ModelRouting(std::move(routing)) {
  static const Assignment to_the_first;
  usual = assignments ? &assignments->at({}) : &to_the_first;
}

DeviceContext::Place DeviceContext::ActiveRouting::find(const SourceModel* keys) const {
  const Assignment* assignment = usual;
  if (keys != nullptr && assignments) {
    const auto found = assignments->find(*keys);
    assignment = found == assignments->end() ? nullptr : &found->second;
  }
  return assignment == nullptr ? Place() : Place{&detectors[assignment->detector], assignment};
}

bool DeviceContext::ActiveRouting::uses(const Runner& runner) const {
  return std::ranges::any_of(detectors, [&](const DetectorSetup& detector) {
    return std::ranges::any_of(detector.engines->all(),
                               [&](const auto& engine) { return runs(runner, detector, engine); });
  });
}

DeviceContext::DeviceContext(DeviceSetup setup, Runner::Callbacks callbacks)
    : decoding_(std::move(setup.decoding)),
      callbacks_(std::move(callbacks)),
      current_(std::move(setup.routing)) {
  start_runners(current_);
}

Runner* DeviceContext::find_runner(const DetectorSetup& detector,
                                   const EngineSet::EnginePtr& engine) const {
  const auto found = std::ranges::find_if(
      runners_, [&](const auto& runner) { return runs(*runner, detector, engine); });
  return found == runners_.end() ? nullptr : found->get();
}

// An engine's lanes take one thread each, so an engine that stays must keep its runner.
Runner& DeviceContext::runner_for(const DetectorSetup& detector,
                                  const EngineSet::EnginePtr& engine) {
  if (Runner* runner = find_runner(detector, engine)) {
    return *runner;
  }
  Runner& runner = *runners_.emplace_back(
      std::make_shared<Runner>(RunnerSetup{engine, detector.model, detector.max_wait}, callbacks_));
  if (cancel_at_) {
    runner.cancel_at(*cancel_at_);
  }
  const std::vector<EngineSet::EnginePtr> engines = detector.engines->all();
  for (const EngineSet::EnginePtr& each : engines) {
    if (Runner* sharer = find_runner(detector, each)) {
      sharer->set_waiting_bytes(detector.waiting_bytes / engines.size());
    }
  }
  return runner;
}

void DeviceContext::start_runners(const ModelRouting& routing) {
  for (const DetectorSetup& detector : routing.detectors) {
    const std::vector<EngineSet::EnginePtr> engines = detector.engines->all();
    for (const EngineSet::EnginePtr& engine : engines) {
      runner_for(detector, engine).set_waiting_bytes(detector.waiting_bytes / engines.size());
    }
  }
}

void DeviceContext::begin_swap(ModelRouting routing) {
  // A runner that is being ended must not be taken up again.
  const std::scoped_lock lock(ending_, mutex_);
  if (!cancel_at_) {
    start_runners(routing);
    leaving_ = std::exchange(current_, ActiveRouting(std::move(routing)));
  }
}

void DeviceContext::end_swap() {
  // It ends last, outside the locks: freeing an engine takes long, and frames must not wait.
  ActiveRouting left;
  {
    const std::lock_guard lock(mutex_);
    std::swap(left, leaving_);
  }
  end_unused_runners();
}

void DeviceContext::release_unused() {
  std::unique_lock lock(mutex_);
  const std::vector<DetectorSetup> detectors = current_.detectors;
  lock.unlock();
  for (const DetectorSetup& detector : detectors) {
    detector.engines->release_idle();
  }
  end_unused_runners();
}

void DeviceContext::end_unused_runners() {
  Runners unused;  // They too end outside the locks.
  const std::lock_guard ending(ending_);
  std::unique_lock lock(mutex_);
  std::ranges::copy_if(runners_, std::back_inserter(unused), [&](const auto& runner) {
    return !current_.uses(*runner) && !leaving_.uses(*runner);
  });
  lock.unlock();
  for (const std::shared_ptr<Runner>& runner : unused) {
    runner->drain();
  }
  lock.lock();
  for (const std::shared_ptr<Runner>& runner : unused) {
    earlier_counts_ += runner->counts();
    std::erase(runners_, runner);
  }
}

// With the lock held, or a whole swap could pass between reading the keys and using them.
DeviceContext::Place DeviceContext::place_of(const SourceRun& run) const {
  const std::shared_ptr<const SourceModel> keys = run.model();
  const Place place = current_.find(keys.get());
  return place.detector != nullptr ? place : leaving_.find(keys.get());
}

bool DeviceContext::submit(FrameJob frame, const SourceRun& run, SubmitState& state) {
  Job job{.request = {frame.result.frame.picture, frame.result.frame.buffer},
          .source = run.id(),
          .sequence = frame.sequence,
          .max_wait = frame.max_wait,
          .when_full = frame.when_full};
  result::FrameResult& result = job.frame.emplace(std::move(frame)).result;
  std::unique_lock lock(mutex_);
  for (Place place = place_of(run); place.detector != nullptr; place = place_of(run)) {
    if (const EngineSet::EnginePtr engine =
            place.detector->engines->find(job.request.picture, run.options(), state.claim)) {
      result.model = place.model();
      job.request.class_thresholds = place.assignment->class_thresholds;
      set_framing(job.request, run.options(), *engine);
      result.region = job.request.region;
      if (run.options().skip_still) {
        job.comparison = state.watch.next(result.frame, engine, *place.assignment);
      }
      state.claim.has_dropped = runner_for(*place.detector, engine).submit(std::move(job));
      return state.claim.has_dropped;
    }
    if (run.halted()) {
      break;
    }
    // It polls, since the source may also be stopped or given another detector meanwhile.
    lock.unlock();
    std::this_thread::sleep_for(engine_poll_interval);
    lock.lock();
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
  return place.detector == nullptr ? nullptr : place.model();
}

void DeviceContext::cancel_at(std::optional<Clock::time_point> time) {
  const std::lock_guard lock(mutex_);
  cancel_at_ = time.value_or(Clock::time_point::min());
  for (const std::shared_ptr<Runner>& runner : runners_) {
    time ? runner->cancel_at(*time) : runner->cancel();
  }
}

BatchCounts DeviceContext::counts() const {
  const std::lock_guard lock(mutex_);
  BatchCounts counts = earlier_counts_;
  for (const std::shared_ptr<Runner>& runner : runners_) {
    counts += runner->counts();
  }
  return counts;
}

bool DeviceContext::is_idle() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(runners_, &Runner::is_idle);
}

Clock::duration DeviceContext::longest_turn() const {
  const std::lock_guard lock(mutex_);
  Clock::duration longest{};
  for (const std::shared_ptr<Runner>& runner : runners_) {
    longest = std::max(longest, runner->longest_turn());
  }
  return longest;
}

}  // namespace saccade::pipeline
