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

  // As the runner's. A job comes back unanalysed when its source, which is being stopped, no longer
  // has a place. The watch is that source's own.
  bool submit(FrameJob frame, const SourceRun& run, StillWatch& watch);

  // What that source's next frame would be analysed with. May be null.
  std::shared_ptr<const result::ModelInfo> model_of(const SourceRun& run) const;

  // These are over all the runners.
  void cancel_at(std::optional<Clock::time_point> time);  // With nothing, at once.
  BatchCounts counts() const;
  Clock::duration longest_turn() const;
  bool is_idle() const;

 private:
  using Runners = std::vector<std::shared_ptr<Runner>>;

  // A routing at work.
  struct ActiveRunners {
    Runners runners;
    std::shared_ptr<const Assignments> assignments;
    const Assignment* usual = nullptr;  // For a source that sets no key, to save the search.

    const Assignment* find(const SourceModel* keys) const;
  };

  struct Place {
    Runner* runner = nullptr;
    const Assignment* assignment = nullptr;

    const std::shared_ptr<const result::ModelInfo>& model() const {
      return assignment->model ? assignment->model : runner->setup().model;
    }
  };

  ActiveRunners start_runners(ModelRouting routing, const Runners& at_work) const;
  Place place_of(const SourceRun& run) const;

  const Decoding decoding_;
  const Runner::Callbacks callbacks_;
  mutable std::mutex mutex_;
  BatchCounts earlier_counts_;
  bool cancelled_ = false;
  ActiveRunners current_;
  ActiveRunners leaving_;
  Runners all_;  // Each once, with those that drain.
};

}  // namespace saccade::pipeline
