#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "pipeline/inference/model_routing.h"
#include "pipeline/inference/still_watch.h"
#include "pipeline/sources/source_run.h"
#include "video/camera/camera.h"

namespace saccade::pipeline {

using ReaderFactory = std::function<std::unique_ptr<video::Reader>(const video::ReaderOptions&)>;
using CameraFactory = std::function<std::unique_ptr<video::Camera>(const video::ReaderOptions&,
                                                                   video::CameraListener&)>;

// How sources are decoded for one device.
struct Decoding {
  std::optional<gpu::Device> device;
  ReaderFactory open_reader;
  CameraFactory open_camera;
};

struct DeviceSetup {
  Decoding decoding;
  ModelRouting routing;
};

// What a source keeps between its calls of DeviceContext::submit().
struct SubmitState {
  EngineSet::Claim claim;
  StillWatch watch;
};

// One device's decoders, and the runners that their frames go to. Safe on any thread.
class DeviceContext {
 public:
  DeviceContext(DeviceSetup setup, Runner::Callbacks callbacks);

  const Decoding& decoding() const { return decoding_; }

  // A swap has two steps, and one swap ends before the next begins. After the first, frames follow
  // the new routing, or the old one if the new has no place for their source. The second returns
  // once the runners that are left over have analysed all their frames. One that is in both stays.
  void begin_swap(ModelRouting routing);
  void end_swap();

  // Ends the runners of engines that their sets have replaced. Call it now and then.
  void release_unused();

  // As the runner's, but it may wait for an engine and throw, as EngineSet::find() says. A job
  // comes back unanalysed when its source, which is being stopped, has no place or engine.
  bool submit(FrameJob frame, const SourceRun& run, SubmitState& state);

  // What that source's next frame would be analysed with. May be null.
  std::shared_ptr<const result::ModelInfo> model_of(const SourceRun& run) const;

  // These are over all the runners.
  void cancel_at(std::optional<Clock::time_point> time);  // With nothing, at once.
  BatchCounts counts() const;
  Clock::duration longest_turn() const;
  bool is_idle() const;

 private:
  using Runners = std::vector<std::shared_ptr<Runner>>;

  struct Place {
    const DetectorSetup* detector = nullptr;
    const Assignment* assignment = nullptr;

    const std::shared_ptr<const result::ModelInfo>& model() const {
      return assignment->model ? assignment->model : detector->model;
    }
  };

  // A routing at work.
  struct ActiveRouting : ModelRouting {
    ActiveRouting() = default;
    explicit ActiveRouting(ModelRouting routing);

    Place find(const SourceModel* keys) const;
    bool uses(const Runner& runner) const;

    const Assignment* usual = nullptr;  // For a source that sets no key, to save the search.
  };

  // These need the lock.
  Place place_of(const SourceRun& run) const;
  Runner* find_runner(const DetectorSetup& detector, const EngineSet::EnginePtr& engine) const;
  Runner& runner_for(const DetectorSetup& detector, const EngineSet::EnginePtr& engine);
  void start_runners(const ModelRouting& routing);

  void end_unused_runners();

  const Decoding decoding_;
  const Runner::Callbacks callbacks_;
  std::mutex ending_;  // Held while runners drain, and taken before the other.
  mutable std::mutex mutex_;
  BatchCounts earlier_counts_;
  std::optional<Clock::time_point> cancel_at_;
  ActiveRouting current_;
  ActiveRouting leaving_;
  Runners runners_;  // With those that drain.
};

}  // namespace saccade::pipeline
