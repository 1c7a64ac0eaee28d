#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "pipeline/runner.h"
#include "video/camera.h"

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

struct StationSetup {
  Decoding decoding;
  RunnerSetup runner;
};

// One device's decoders, and the runner that their frames go to. Safe on any thread.
class Station {
 public:
  Station(StationSetup setup, Runner::Callbacks callbacks);

  const Decoding& decoding() const { return decoding_; }

  // Later frames go to a new runner. Returns once the old one has analysed all of its own.
  void swap(RunnerSetup setup);

  // These are the runner's.
  bool submit(Job job);
  void cancel_at(std::optional<Clock::time_point> time);  // With nothing, at once.
  BatchCounts counts() const;
  Clock::duration longest_turn() const;
  bool is_idle() const;

 private:
  const Decoding decoding_;
  const Runner::Callbacks callbacks_;
  mutable std::mutex mutex_;
  BatchCounts earlier_counts_;
  bool cancelled_ = false;
  std::unique_ptr<Runner> draining_;
  std::unique_ptr<Runner> runner_;
};

}  // namespace saccade::pipeline
