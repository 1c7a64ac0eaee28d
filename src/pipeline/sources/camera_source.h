#pragma once

#include <latch>
#include <memory>

#include "pipeline/sources/destination.h"

namespace saccade::pipeline {

// Passes one camera's frames and changes of state on, from construction until it posts the end.
class CameraSource final : private video::CameraListener {
 public:
  // With this many frames between the camera and the last sink, a new one is dropped.
  static constexpr int most_in_flight = 32;

  CameraSource(Destination destination, DecodeCounts& decoded, Clock::duration max_lag);
  ~CameraSource() override;

  // These return at once, and are safe on any thread.
  void stop(const Halt& reason);
  void refresh() const;  // Brings the run's counts up to date.
  void set_max_lag(Clock::duration max_lag) { max_lag_ = max_lag; }
  const std::shared_ptr<video::PacketFeed>& packets() const { return packets_; }

 private:
  void on_frame(Frame frame, WhenFull when_full) override;
  void on_change(video::CameraState state, const std::string& cause) override;
  bool is_quiet() override;
  bool offer(const Frame& keyframe) override;
  result::InFlightToken wait_for_ticket();
  void note_rate();

  const Destination destination_;
  DecodeCounts& decoded_;
  std::atomic<Clock::duration> max_lag_;
  InFlightLimiter::Account account_{
      std::make_shared<InFlightLimiter>(InFlightLimits{.frames = most_in_flight})};

  // For the listener's calls alone.
  std::shared_ptr<const result::Source> source_;
  std::int64_t sequence_ = 0;
  Clock::time_point behind_until_;
  SubmitState submit_state_;

  const std::shared_ptr<video::PacketFeed> packets_;
  std::latch opened_{1};  // The camera's threads start before it is stored.
  std::unique_ptr<video::Camera> camera_;
};

}  // namespace saccade::pipeline
