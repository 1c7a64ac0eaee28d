#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "model/options.h"
#include "pipeline/inference/runner.h"

namespace saccade::pipeline {

// A card's index, or nothing for the CPU.
using DeviceKey = std::optional<int>;

inline DeviceKey key_of(const std::optional<gpu::Device>& device) {
  return device ? DeviceKey(device->index) : std::nullopt;
}

struct ClassifierSetup {
  model::ClassifierOptions options;
  std::shared_ptr<const result::ModelInfo> model;  // While this stays, so do the tracks' answers.
  std::map<DeviceKey, std::shared_ptr<engine::Engine>> engines;
  Clock::duration max_wait{};
  model::CropTask task = model::CropTask::classify;
};

// Since the run began, for whatever has had that name.
struct ClassifierStatus {
  std::string name;
  std::string model;
  std::string sha256;
  std::int64_t crops = 0;  // That were classified.
  std::int64_t batches = 0;
  std::int64_t capped = 0;   // Boxes that were due in a frame, and beyond its `max_crops`.
  std::int64_t dropped = 0;  // Boxes given up because a camera, or the run's end, could not wait.
};

// A classifier at work.
struct Classifier {
  struct Tally {
    std::atomic<std::int64_t> crops = 0;
    std::atomic<std::int64_t> batches = 0;
    std::atomic<std::int64_t> capped = 0;
    std::atomic<std::int64_t> dropped = 0;
  };

  model::ClassifierOptions options;
  std::shared_ptr<const result::ModelInfo> model;
  std::map<DeviceKey, std::shared_ptr<Runner>> runners;
  std::shared_ptr<Tally> tally;
  model::CropTask task = model::CropTask::classify;
  std::shared_ptr<const ClassThresholds> class_thresholds;  // A detector's, if it has a confidence.

  bool serves_tracker() const { return options.name == model::appearance_name; }
};

using Classifiers = std::vector<std::shared_ptr<const Classifier>>;

// What has become of one crop.
struct Answer {
  std::size_t source = 0;
  std::int64_t question = 0;  // Its job's sequence.
  bool analysed = false;
  result::Prediction prediction;
};

// The classifiers' runners, one for each classifier and device. Safe on any thread.
class SecondStage {
 public:
  // Both are called on any thread.
  struct Callbacks {
    // Once for every crop, whose frame has been let go by then.
    std::function<void(std::vector<Answer>)> answered;
    std::function<void(const std::string& message)> failed;
  };

  explicit SecondStage(Callbacks callbacks) : callbacks_(std::move(callbacks)) {}

  // An engine that was there before keeps its runner. Earlier classifiers go on working for
  // whoever still holds them.
  Classifiers set(const std::vector<ClassifierSetup>& setups);

  // Frees the runners that nobody holds any more, which takes long.
  void release_unused();

  // These two are the runners'.
  void cancel_at(Clock::time_point time);
  Clock::duration longest_turn() const;

  // Gives up the crops that wait, and ends the threads. No callback follows.
  void finish();

  std::vector<ClassifierStatus> statuses() const;

 private:
  std::shared_ptr<Classifier::Tally> tally_of(const std::string& name) const;
  std::shared_ptr<Runner> make_runner(RunnerSetup setup, const Classifier& classifier) const;

  const Callbacks callbacks_;
  mutable std::mutex mutex_;
  Clock::time_point cancel_at_ = Clock::time_point::max();
  Classifiers current_;
  std::map<const engine::Engine*, std::shared_ptr<Runner>> runners_;
};

}  // namespace saccade::pipeline
