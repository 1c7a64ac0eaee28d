#pragma once

#include <cstdint>
#include <optional>

namespace saccade::video {

// Seconds between two frames that would otherwise have the same time.
constexpr double least_frame_time = 0.001;

// The part of a Timeline that holds a live camera's clock to the one by which its packets arrive.
//
// The network only ever delays a packet. So the packets that come soonest, for their stamps, show
// how the camera's clock runs, and all others take their spacing from the stamps. While those
// soonest packets are on time, the stamps are left exactly as they are.
class ArrivalClock {
 public:
  // The next packet is the first of a connection.
  void reconnect() { is_connected_ = false; }

  // `time` is a repaired stamp, and `frame_time` what the stream states. All are in seconds.
  double hold(double time, double arrival, double frame_time);

 private:
  // One packet by the two clocks, and how long before its time it came.
  struct Reading {
    double camera = 0;
    double now = 0;
    double lead = 0;
  };

  void connect(double time, double arrival, double frame_time);
  void admit_backlog(double step, double arrival, double frame_time);
  double without_leap(double step, double waited, double now);
  void review(double now);
  void fit_to(const Reading& reading);
  double follow_target(double step, double now) const;
  double now_at(double arrival) const { return arrival - *origin_ + backlog_; }
  double tolerance() const;

  std::optional<double> origin_;  // The arrival that stands for 0 seconds.
  double backlog_ = 0;            // Seconds of earlier video that came as the connection opened.
  bool is_connected_ = false;
  double connected_at_ = 0;
  std::int64_t packets_ = 0;  // Since then,
  double admitted_ = 0;       // and how much they added to the backlog.

  // Of the latest packet that was no B-frame.
  double last_time_ = 0;
  double last_arrival_ = 0;
  double last_step_ = 0;
  double last_stretch_ = 1;  // Of that step, for the B-frames within it.
  double held_ = 0;          // What it was given.

  double interval_ = 0;  // The mean time between arrivals.
  double camera_ = 0;    // The camera's clock, without its leaps.
  double scale_ = 1;     // Real seconds for each of the camera's.
  double target_ = 0;    // What that scale makes of it, which `held_` is steered towards.

  Reading fitted_;  // The last that the target was moved to.
  std::optional<Reading> soonest_;
  double reviewed_at_ = 0;
  double reviewed_lead_ = 0;
};

}  // namespace saccade::video
