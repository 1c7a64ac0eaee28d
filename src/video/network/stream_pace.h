#pragma once

#include <optional>

// Tells live video from a download by how fast it comes. Times are seconds, and are passed in.
namespace saccade::video {

// How much video has come in how long, from the first packet to the last.
class Pace {
 public:
  void add(std::optional<double> stamp, double now);

  double video() const { return video_; }
  double elapsed() const { return last_arrival_ - first_arrival_.value_or(last_arrival_); }

  // Within a quarter, and that many seconds more.
  bool is_real_time(double slack) const;

  // As fragments do that each hold a group of pictures.
  bool comes_in_bursts() const;

 private:
  std::optional<double> latest_stamp_;
  std::optional<double> first_arrival_;
  double last_arrival_ = 0;
  double video_ = 0;
  double longest_wait_ = 0;
  double longest_step_ = 0;
};

enum class Speed { slower, real_time, faster };

// Judges a connection by its first seconds, which may open with a camera's earlier frames.
class PaceTrial {
 public:
  // Nothing until it can tell.
  std::optional<Speed> add(std::optional<double> stamp, double now);

  // For a connection that has ended before that: whether it seemed live at the last.
  bool was_real_time() const;

  double elapsed() const { return whole_.elapsed(); }
  bool comes_in_bursts() const { return last_window_.comes_in_bursts(); }

 private:
  Pace whole_;
  Pace window_;
  Pace last_window_;
  bool last_was_real_time_ = false;
};

}  // namespace saccade::video
