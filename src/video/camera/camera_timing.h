#pragma once

#include <cstdint>
#include <optional>
#include <random>

#include "video/camera/camera_packet.h"

// The arithmetic of a camera's waits. Times are passed in, so tests need not wait.
namespace saccade::video {

class Backoff {
 public:
  Backoff(double least, double most, std::uint32_t seed);

  // How long to wait after a connection that gave video for that long.
  Seconds after(Seconds healthy);

  void reset() { next_ = least_; }

 private:
  double least_;
  double most_;
  double next_;
  std::minstd_rand random_;
};

// Spaces packets as their decoding times are spaced.
class Pacer {
 public:
  TimePoint due(std::optional<double> time, double duration, double speed, TimePoint now);

 private:
  std::optional<TimePoint> due_;
  std::optional<double> last_time_;
  double last_duration_ = 0;
};

// For a warning whose cause can last for months.
class Hourly {
 public:
  bool is_due(TimePoint now = std::chrono::steady_clock::now());

 private:
  std::optional<TimePoint> last_;
};

TimePoint later(TimePoint start, Seconds wait);

}  // namespace saccade::video
