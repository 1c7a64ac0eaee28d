#pragma once

#include <cstdint>
#include <optional>
#include <random>

#include "video/camera_packet.h"

// The arithmetic of a camera's waits and clocks. Times are passed in, so tests need not wait.
namespace saccade::video {

class Backoff {
 public:
  Backoff(double least, double most, std::uint32_t seed);

  // How long to wait after a connection that gave video for that long.
  Seconds after(Seconds healthy);

 private:
  double least_;
  double most_;
  double next_;
  std::minstd_rand random_;
};

// Joins the stamps of all a source's connections and passes into one clock.
class StreamClock {
 public:
  // The next stamp has nothing to do with the last. A live stream goes on after the time that has
  // really passed, and a recording at once.
  void restart() { last_stamp_.reset(); }

  double place(double stamp, double duration, std::optional<TimePoint> live_arrival, bool may_jump);

 private:
  std::optional<double> last_stamp_;
  std::optional<TimePoint> last_arrival_;
  double offset_ = 0;
  double newest_ = 0;
  double end_ = 0;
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
