#include "pipeline/pipeline.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace saccade::pipeline {
namespace {

using sink::SourceState;

constexpr std::chrono::milliseconds camera_drain_time(500);
constexpr std::chrono::milliseconds crop_drain_time(500);

PipelineSetup setup_for_files(std::size_t files, ReaderFactory open_reader, engine::Engine& engine,
                              const Limits& limits) {
  const std::size_t open = std::min<std::size_t>(limits.open_sources, files);
  const std::shared_ptr<engine::Engine> borrowed(std::shared_ptr<void>(), &engine);
  return {.stations = {{{.open_reader = std::move(open_reader)},
                        {.runners = {{.engine = borrowed, .max_wait = limits.max_wait}}}}},
          .settings = {.open_files = limits.open_sources, .tracker = {.enabled = false}},
          .window = {frames_in_flight(engine, open), limits.frame_bytes}};
}

}  // namespace

std::size_t frames_in_flight(const engine::Engine& engine, std::size_t open_sources) {
  const std::size_t in_lanes = engine.batch_sizes().back() * engine.lane_count();
  return 2 * in_lanes + 2 * open_sources;
}

Pipeline::Pipeline(std::span<const SourceOptions> sources, PipelineSetup setup,
                   sink::Outputs& outputs, Recorder* recorder)
    : window_(std::make_shared<Window>(setup.window)),
      delivery_(outputs, recorder, std::move(setup.run_id), setup.delivery_threads,
                {[this] { halt({SourceState::stopped, "every output has failed"}); },
                 [this](const SourceRun& run) { roster_.satisfy(run); },
                 [this](const SourceRun& run) { roster_.conclude(run); },
                 [this](const std::string& message) { fail(message); }}),
      stations_(make_stations(std::move(setup.stations))),
      roster_({delivery_, window_, decoded_, recorder}, stations_, setup.settings) {
  try {
    delivery_.set_classifiers(setup.classifiers);
    roster_.set_sources(sources);
  } catch (...) {
    finish();
    delivery_.second_stage().finish();
    throw;
  }
}

Pipeline::Pipeline(std::span<const SourceOptions> sources, ReaderFactory open_reader,
                   engine::Engine& engine, sink::Outputs& outputs, const Limits& limits,
                   Recorder* recorder)
    : Pipeline(sources, setup_for_files(sources.size(), std::move(open_reader), engine, limits),
               outputs, recorder) {}

// A camera's last crop may outlast finish(), so that the outputs need not wait for it. Its lane can
// still call fail().
Pipeline::~Pipeline() {
  finish();
  delivery_.second_stage().finish();
}

Roster::Stations Pipeline::make_stations(std::vector<StationSetup> setups) {
  const Runner::Callbacks callbacks{
      [this](std::vector<Job> jobs) { delivery_.post(std::move(jobs)); },
      [this](const std::string& cause) { fail("the detector failed: " + cause); }};
  Roster::Stations stations;
  for (StationSetup& setup : setups) {
    stations.push_back(std::make_shared<Station>(std::move(setup), callbacks));
  }
  return stations;
}

Roster::Stations Pipeline::all_stations() const {
  const std::lock_guard lock(mutex_);
  Roster::Stations all = stations_;
  all.insert(all.end(), old_stations_.begin(), old_stations_.end());
  return all;
}

void Pipeline::swap_lineups(std::vector<Lineup> lineups, const std::function<void()>& meanwhile) {
  const Roster::Stations stations = all_stations();
  for (std::size_t index = 0; index < lineups.size(); ++index) {
    stations.at(index)->begin_swap(std::move(lineups[index]));
  }
  if (meanwhile) {
    meanwhile();
  }
  for (std::size_t index = 0; index < lineups.size(); ++index) {
    stations[index]->end_swap();
  }
}

void Pipeline::configure(const SourceSettings& settings, std::vector<StationSetup> stations) {
  Roster::Stations current = make_stations(std::move(stations));
  {
    const std::lock_guard lock(mutex_);
    if (!current.empty()) {
      old_stations_.insert(old_stations_.end(), stations_.begin(), stations_.end());
      stations_ = current;
    }
    current = stations_;
  }
  roster_.configure(std::move(current), settings);
}

void Pipeline::release_old_stations() {
  delivery_.second_stage().release_unused();
  Roster::Stations unused;
  const std::lock_guard lock(mutex_);
  // A file's last frames may still be in the runner when its reader lets go.
  const auto in_use = [](const std::shared_ptr<Station>& station) {
    return station.use_count() > 1 || !station->is_idle();
  };
  const auto rest = std::ranges::partition(old_stations_, in_use);
  for (const std::shared_ptr<Station>& station : rest) {
    earlier_batches_ += station->counts();
    unused.push_back(station);
  }
  old_stations_.erase(rest.begin(), rest.end());
}

bool Pipeline::wait_for(std::chrono::milliseconds timeout) {
  return roster_.wait_until_idle(timeout, keep_running_) && window_->wait_until_empty(timeout) &&
         (halted_ || !keep_running_);
}

void Pipeline::wait() {
  while (!wait_for(std::chrono::hours(1))) {
  }
}

void Pipeline::stop() {
  const bool has_cameras = roster_.counts().cameras > 0;
  halt({SourceState::stopped, "interrupted"},
       has_cameras ? std::optional(Clock::now() + camera_drain_time) : std::nullopt);
}

void Pipeline::finish() {
  stop();
  wait();
  delivery_.finish();
}

Statistics Pipeline::statistics() const {
  const RosterCounts counts = roster_.counts();
  const Window::Shares shares = window_->shares();
  const auto files = static_cast<double>(counts.sources - counts.cameras);
  Statistics statistics{
      .sources = counts.sources,
      .delivered = delivery_.writer().counts(),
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
      .classifiers = delivery_.second_stage().statuses(),
      .classifying = shares.classifying};
  const std::lock_guard lock(mutex_);
  statistics.engine_failed = engine_fault_.has_value();
  statistics.batches = earlier_batches_;
  for (const Roster::Stations* stations : {&stations_, &old_stations_}) {
    for (const std::shared_ptr<Station>& station : *stations) {
      statistics.batches += station->counts();
    }
  }
  return statistics;
}

std::optional<std::string> Pipeline::engine_fault() const {
  const std::lock_guard lock(mutex_);
  return engine_fault_;
}

Clock::duration Pipeline::longest_turn() const {
  Clock::duration longest = delivery_.second_stage().longest_turn();
  for (const std::shared_ptr<Station>& station : all_stations()) {
    longest = std::max(longest, station->longest_turn());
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
  roster_.halt(reason);
  if (!halted_.exchange(true)) {
    delivery_.second_stage().cancel_at(Clock::now() + crop_drain_time);
    for (const std::shared_ptr<Station>& station : all_stations()) {
      station->cancel_at(drain_until);
    }
  }
}

}  // namespace saccade::pipeline
