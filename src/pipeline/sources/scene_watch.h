#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

namespace saccade::pipeline {

// What the tracker tells a camera with `sleep` about its scene. Safe on any thread.
class SceneWatch {
 public:
  // For each result, in order.
  void note(double pts, bool is_quiet);

  // Whether the results of the last second or more were all quiet.
  bool is_quiet() const;

  // Of the one frame that is on trial. False when the camera no longer waits for it.
  bool give_verdict(bool is_taken);

  // Whether that frame was taken. False once it is interrupted.
  bool wait_for_verdict();
  void interrupt();

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<double> quiet_since_;
  double pts_ = 0;
  std::optional<bool> verdict_;
  bool interrupted_ = false;
};

}  // namespace saccade::pipeline
