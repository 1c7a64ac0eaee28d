#include "pipeline/pipeline.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace saccade::pipeline {
namespace {

using result::SourceState;

constexpr std::chrono::milliseconds camera_drain_time(500);
constexpr std::chrono::milliseconds crop_drain_time(500);

PipelineSetup setup_for_files(std::size_t files, ReaderFactory open_reader,
                              std::shared_ptr<EngineSet> engines, const Limits& limits) {
  const std::size_t open = std::min<std::size_t>(limits.open_sources, files);
  const std::size_t frames = frames_in_flight(*engines->first(), open);
  return {
      .contexts = {{{.open_reader = std::move(open_reader)},
                    {.detectors = {{.engines = std::move(engines), .max_wait = limits.max_wait}}}}},
      .settings = {.open_files = limits.open_sources, .tracker = {.enabled = false}},
      .in_flight = {frames, limits.frame_bytes}};
}

// Frames that wait for their crops to fill a batch must not keep others from the detector.
InFlightLimits limits_of(const PipelineSetup& setup) {
  InFlightLimits limits = setup.in_flight;
  for (const ClassifierSetup& classifier : setup.classifiers) {
    for (const auto& [device, engine] : classifier.engines) {
      if (device) {
        limits.frames += setup.in_flight.frames / classifier.engines.size();
      }
    }
  }
  return limits;
}

}  // namespace

std::size_t frames_in_flight(const engine::Engine& engine, std::size_t open_sources) {
  const std::size_t in_lanes = engine.full_capacity();
  return 2 * in_lanes + 2 * open_sources;
}

Pipeline::Pipeline(std::span<const SourceOptions> sources, PipelineSetup setup,
                   sink::Outputs& outputs, Recorder* recorder)
    : limiter_(std::make_shared<InFlightLimiter>(limits_of(setup))),
      dispatcher_(outputs, recorder, std::move(setup.run_id), setup.delivery_threads,
                  {[this] { halt({SourceState::stopped, "every output has failed"}); },
                   [this](const SourceRun& run) { source_manager_.satisfy(run); },
                   [this](const SourceRun& run) { source_manager_.conclude(run); },
                   [this](const std::string& message) { fail(message); }}),
      contexts_(make_contexts(std::move(setup.contexts))),
      source_manager_({dispatcher_, limiter_, decoded_, recorder}, contexts_, setup.settings) {
  try {
    dispatcher_.set_classifiers(setup.classifiers);
    source_manager_.set_sources(sources);
  } catch (...) {
    finish();
    dispatcher_.second_stage().finish();
    throw;
  }
}

Pipeline::Pipeline(std::span<const SourceOptions> sources, ReaderFactory open_reader,
                   std::shared_ptr<EngineSet> engines, sink::Outputs& outputs, const Limits& limits,
                   Recorder* recorder)
    : Pipeline(sources,
               setup_for_files(sources.size(), std::move(open_reader), std::move(engines), limits),
               outputs, recorder) {}

// A camera's last crop may outlast finish(), so that the outputs need not wait for it. Its lane can
// still call fail().
Pipeline::~Pipeline() {
  finish();
  dispatcher_.second_stage().finish();
}

SourceManager::DeviceContexts Pipeline::make_contexts(std::vector<DeviceSetup> setups) {
  const Runner::Callbacks callbacks{
      [this](std::vector<Job> jobs) { dispatcher_.post(std::move(jobs)); },
      [this](const std::string& cause) { fail("the detector failed: " + cause); }};
  SourceManager::DeviceContexts contexts;
  for (DeviceSetup& setup : setups) {
    contexts.push_back(std::make_shared<DeviceContext>(std::move(setup), callbacks));
  }
  return contexts;
}

SourceManager::DeviceContexts Pipeline::all_contexts() const {
  const std::lock_guard lock(mutex_);
  SourceManager::DeviceContexts all = contexts_;
  all.insert(all.end(), old_contexts_.begin(), old_contexts_.end());
  return all;
}

void Pipeline::swap_routings(std::vector<ModelRouting> routings,
                             const std::function<void()>& meanwhile) {
  const SourceManager::DeviceContexts contexts = all_contexts();
  for (std::size_t index = 0; index < routings.size(); ++index) {
    contexts.at(index)->begin_swap(std::move(routings[index]));
  }
  if (meanwhile) {
    meanwhile();
  }
  for (std::size_t index = 0; index < routings.size(); ++index) {
    contexts[index]->end_swap();
  }
}

void Pipeline::configure(const SourceSettings& settings, std::vector<DeviceSetup> contexts) {
  SourceManager::DeviceContexts current = make_contexts(std::move(contexts));
  {
    const std::lock_guard lock(mutex_);
    if (!current.empty()) {
      old_contexts_.insert(old_contexts_.end(), contexts_.begin(), contexts_.end());
      contexts_ = current;
    }
    current = contexts_;
  }
  source_manager_.configure(std::move(current), settings);
}

void Pipeline::release_unused() {
  dispatcher_.second_stage().release_unused();
  for (const std::shared_ptr<DeviceContext>& context : all_contexts()) {
    context->release_unused();
  }
  SourceManager::DeviceContexts unused;
  const std::lock_guard lock(mutex_);
  // A file's last frames may still be in the runner when its reader lets go.
  const auto in_use = [](const std::shared_ptr<DeviceContext>& context) {
    return context.use_count() > 1 || !context->is_idle();
  };
  const auto rest = std::ranges::partition(old_contexts_, in_use);
  for (const std::shared_ptr<DeviceContext>& context : rest) {
    earlier_batches_ += context->counts();
    unused.push_back(context);
  }
  old_contexts_.erase(rest.begin(), rest.end());
}

bool Pipeline::wait_for(std::chrono::milliseconds timeout) {
  return source_manager_.wait_until_idle(timeout, keep_running_) &&
         limiter_->wait_until_empty(timeout) && (halted_ || !keep_running_);
}

void Pipeline::wait() {
  while (!wait_for(std::chrono::hours(1))) {
  }
}

void Pipeline::stop() {
  const bool has_cameras = source_manager_.counts().cameras > 0;
  halt({SourceState::stopped, "interrupted"},
       has_cameras ? std::optional(Clock::now() + camera_drain_time) : std::nullopt);
}

void Pipeline::finish() {
  stop();
  wait();
  dispatcher_.finish();
}

Statistics Pipeline::statistics() const {
  const SourceCounts counts = source_manager_.counts();
  const InFlightLimiter::Shares shares = limiter_->shares();
  const auto files = static_cast<double>(counts.sources - counts.cameras);
  Statistics statistics{
      .sources = counts.sources,
      .delivered = dispatcher_.writer().counts(),
      .decoded_on_gpu = decoded_.on_gpu,
      .decoded_on_cpu = decoded_.on_cpu,
      .progress = files > 0 ? counts.files_read / files : 1,
      .seconds = std::chrono::duration<double>(Clock::now() - started_at_).count(),
      .open_sources = counts.most_files_open,
      .cpu_seconds = static_cast<double>(std::clock() - cpu_time_at_start_) / CLOCKS_PER_SEC,
      .held_back = shares.held_back,
      .after_analysis = shares.after_analysis,
      .cameras = counts.cameras,
      .cameras_running = counts.cameras_running,
      .camera_frames = counts.camera_frames,
      .lagged = counts.lagged,
      .classifiers = dispatcher_.second_stage().statuses(),
      .classifying = shares.classifying};
  const std::lock_guard lock(mutex_);
  statistics.engine_failed = engine_fault_.has_value();
  statistics.batches = earlier_batches_;
  for (const SourceManager::DeviceContexts* contexts : {&contexts_, &old_contexts_}) {
    for (const std::shared_ptr<DeviceContext>& context : *contexts) {
      statistics.batches += context->counts();
    }
  }
  return statistics;
}

std::optional<std::string> Pipeline::engine_fault() const {
  const std::lock_guard lock(mutex_);
  return engine_fault_;
}

Clock::duration Pipeline::longest_turn() const {
  Clock::duration longest = dispatcher_.second_stage().longest_turn();
  for (const std::shared_ptr<DeviceContext>& context : all_contexts()) {
    longest = std::max(longest, context->longest_turn());
  }
  return longest;
}

void Pipeline::fail(const std::string& message) {
  {
    const std::lock_guard lock(mutex_);
    if (!engine_fault_) {
      engine_fault_ = message;
      log::error("{}", message);
    }
  }
  halt({SourceState::failed, message});
}

void Pipeline::halt(const Halt& reason, std::optional<Clock::time_point> drain_until) {
  // Each source has its reason before any of its frames comes back unanalysed.
  source_manager_.halt(reason);
  if (!halted_.exchange(true)) {
    dispatcher_.second_stage().cancel_at(Clock::now() + crop_drain_time);
    for (const std::shared_ptr<DeviceContext>& context : all_contexts()) {
      context->cancel_at(drain_until);
    }
  }
}

}  // namespace saccade::pipeline
