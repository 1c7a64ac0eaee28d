#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "track/options.h"

// Positions and speeds on the ground, in metres.
namespace saccade::track {

using Position = std::array<double, 2>;

// Why these points are no view of a rectangle. Empty when they are one.
std::string ground_fault(const std::array<Point, 4>& points);

// The homography from the picture to the plane of a source's `ground`, which must have no fault.
class GroundPlane {
 public:
  explicit GroundPlane(const result::Ground& ground);

  const result::Ground& options() const { return options_; }

  // Nothing for a point over twice as far from the camera as the rectangle's furthest corner.
  // Towards the horizon, one pixel is many metres.
  std::optional<Position> locate(Point point) const;

 private:
  // The position in the rectangle's sides times the third number, which falls with distance.
  std::array<double, 3> project(Point point) const;

  result::Ground options_;
  double least_nearness_ = 1;
};

// One object's speed: that of the straight line which best fits its last second of positions.
class Speedometer {
 public:
  // In metres a second. Nothing until it has been followed for long enough.
  std::optional<float> measure(Position position, double pts);

  void reset() { samples_.clear(); }

 private:
  struct Sample {
    Position position;
    double pts = 0;
  };

  std::vector<Sample> samples_;  // Oldest first.
};

}  // namespace saccade::track
