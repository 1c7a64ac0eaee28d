#pragma once

#include <atomic>
#include <chrono>
#include <ctime>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/timing/recorder.h"
#include "engine/engine.h"
#include "pipeline/options.h"
#include "pipeline/sources/source_manager.h"
#include "sink/outputs.h"

namespace saccade::pipeline {

// For one device.
struct Limits {
  int open_sources = 1;  // Files.
  Clock::duration max_wait = std::chrono::milliseconds(5);
  std::size_t frame_bytes = ~std::size_t{0};  // For all the frames in flight.
};

// Enough for a batch in every lane, another forming behind each, and two frames for each source.
std::size_t frames_in_flight(const engine::Engine& engine, std::size_t open_sources);

struct PipelineSetup {
  std::vector<DeviceSetup> contexts;  // One for each device.
  SourceSettings settings;
  InFlightLimits in_flight;
  std::string run_id;  // Starts each event's id.
  int delivery_threads = 1;
  std::vector<ClassifierSetup> classifiers;
};

struct Statistics {
  std::size_t sources = 0;
  WrittenCounts delivered;
  BatchCounts batches;
  std::int64_t decoded_on_gpu = 0;
  std::int64_t decoded_on_cpu = 0;
  double progress = 0;  // From 0 to 1, with every source weighing the same.
  double seconds = 0;
  bool engine_failed = false;
  std::size_t open_sources = 0;  // Files, at most, at once.
  double cpu_seconds = 0;        // Of the whole process.
  // The share of the run for which files were kept from reading: waiting for a ticket, or all read
  // to the end.
  double held_back = 0;
  // Of the time that files' decoded frames were in flight, the share that came after analysis.
  double after_analysis = 0;
  // As in SourceCounts.
  std::size_t cameras = 0;
  std::size_t cameras_running = 0;
  result::FrameCounts camera_frames;
  std::int64_t lagged = 0;
  std::vector<ClassifierStatus> classifiers;
  double classifying = 0;  // As `after_analysis`, which leaves it out: the wait for classifiers.
};

// Runs sources through engines into outputs. Safe on any thread.
//
//   SourceManager (source threads) -> DeviceContext (Runners, lane threads) -> ResultDispatcher
//   (reorder) -> outputs
//
// The InFlightLimiter bounds what files have between the two ends. Each camera has a bound of its
// own.
class Pipeline {
 public:
  // The outputs and the recorder must outlive it. Close the outputs afterwards. The recorder gets
  // the decoding of files and the writing.
  Pipeline(std::span<const SourceOptions> sources, PipelineSetup setup, sink::Outputs& outputs,
           Recorder* recorder = nullptr);

  // For files on one detector, with no tracker.
  Pipeline(std::span<const SourceOptions> sources, ReaderFactory open_reader,
           std::shared_ptr<EngineSet> engines, sink::Outputs& outputs, const Limits& limits,
           Recorder* recorder = nullptr);

  ~Pipeline();

  // As the SourceManager's. Names are unique.
  bool set_sources(std::span<const SourceOptions> sources) {
    return source_manager_.set_sources(sources);
  }

  bool change_sources(std::span<const std::string> gone, std::span<const SourceOptions> sources) {
    return source_manager_.change_sources(gone, sources);
  }

  void retry_failed() { source_manager_.retry_failed(); }

  // Gives each device context its new routing, and waits until the runners that go have drained.
  // While `meanwhile` changes the sources, those of both routings have a place, so no frame is
  // lost. One call at a time.
  void swap_routings(std::vector<ModelRouting> routings,
                     const std::function<void()>& meanwhile = {});

  // With `contexts`, cameras move to those; without, only the settings change.
  void configure(const SourceSettings& settings, std::vector<DeviceSetup> contexts = {});

  // These two are the ResultDispatcher's. Not after finish().
  void set_classifiers(const std::vector<ClassifierSetup>& setups) {
    dispatcher_.set_classifiers(setups);
  }
  void change_outputs(const std::function<void(sink::Outputs&)>& change) {
    dispatcher_.writer().change_outputs(change);
  }

  // From now on it does not end for want of sources.
  void keep_running() { keep_running_ = true; }

  // Whether it has ended within that time.
  bool wait_for(std::chrono::milliseconds timeout);
  void wait();

  // Batches in flight are finished and written, and open sources end as `stopped`. Cameras' waiting
  // frames get half a second.
  void stop();

  // Stops, waits, and lets go of the outputs.
  void finish();

  Statistics statistics() const;
  std::vector<SourceStatus> sources(const std::optional<std::string>& name = {}) const {
    return source_manager_.statuses(name);
  }

  // What a lane threw, if one did.
  std::optional<std::string> engine_fault() const;

  // For how long the oldest batch in flight has been in its lane.
  Clock::duration longest_turn() const;

  Clock::duration longest_dispatch() const { return dispatcher_.longest_turn(); }

  // Lets go of the device contexts and the engines that were replaced and are no longer used.
  void release_unused();

 private:
  SourceManager::DeviceContexts make_contexts(std::vector<DeviceSetup> setups);
  SourceManager::DeviceContexts all_contexts() const;
  void fail(const std::string& message);
  void halt(const Halt& reason, std::optional<Clock::time_point> drain_until = std::nullopt);

  const Clock::time_point started_at_ = Clock::now();
  const std::clock_t cpu_time_at_start_ = std::clock();
  std::atomic<bool> keep_running_ = false;
  std::atomic<bool> halted_ = false;
  DecodeCounts decoded_;

  // Each is used by the threads of those below it.
  const std::shared_ptr<InFlightLimiter> limiter_;
  ResultDispatcher dispatcher_;
  mutable std::mutex mutex_;
  std::optional<std::string> engine_fault_;
  BatchCounts earlier_batches_;
  SourceManager::DeviceContexts old_contexts_;
  SourceManager::DeviceContexts contexts_;
  SourceManager source_manager_;
};

}  // namespace saccade::pipeline
