#include "track/rules/ground.h"

#include <algorithm>
#include <cmath>

#include "track/events.h"
#include "track/geometry.h"

namespace saccade::track {
namespace {

// In seconds.
constexpr double speed_window = 1 + time_rounding;
constexpr double shortest_window = 0.4 - time_rounding;

// For a stream whose timestamps stand still.
constexpr std::size_t sample_limit = 500;

}  // namespace

std::string ground_fault(const std::array<Point, 4>& points) {
  constexpr double least_bend = 0.001;
  int left = 0;
  int right = 0;
  for (std::size_t at = 0; at < points.size(); ++at) {
    const double bend = signed_distance(points[at], points[(at + 1) % 4], points[(at + 2) % 4]);
    left += bend < -least_bend ? 1 : 0;
    right += bend > least_bend ? 1 : 0;
  }
  return left == 4 || right == 4
             ? ""
             : "no rectangle looks like this from any camera; give its four corners in order "
               "around it, with no three in a row";
}

GroundPlane::GroundPlane(const result::Ground& ground) : options_(ground) {
  for (const Point corner : options_.points) {
    least_nearness_ = std::min(least_nearness_, project(corner)[2] / 2);
  }
}

// A homography multiplies each barycentric coordinate by a constant. In the triangle of the first
// corner and its neighbours, the far corner must come out at 1, 1 and -1, which gives all three.
std::array<double, 3> GroundPlane::project(Point point) const {
  const std::array<Point, 4>& corners = options_.points;
  const auto share = [&](int from, int to) {
    return signed_distance(corners[from], corners[to], point) /
           signed_distance(corners[from], corners[to], corners[2]);
  };
  const double along = share(3, 0);
  const double across = share(0, 1);
  return {along, across, along + across - share(1, 3)};
}

std::optional<Position> GroundPlane::locate(Point point) const {
  const auto [along, across, nearness] = project(point);
  if (nearness < least_nearness_) {
    return std::nullopt;
  }
  return Position{along / nearness * options_.metres[0], across / nearness * options_.metres[1]};
}

std::optional<float> Speedometer::measure(Position position, double pts) {
  samples_.push_back({position, pts});
  // At a low frame rate, the window grows to take in the frame before.
  while (samples_.size() > sample_limit ||
         (pts - samples_[0].pts > speed_window && pts - samples_[1].pts >= shortest_window)) {
    samples_.erase(samples_.begin());
  }
  if (pts - samples_[0].pts < shortest_window) {
    return std::nullopt;
  }
  double mean = 0;
  for (const Sample& sample : samples_) {
    mean += (sample.pts - pts) / static_cast<double>(samples_.size());
  }
  Position moment{};
  double spread = 0;
  for (const Sample& sample : samples_) {
    const double offset = sample.pts - pts - mean;
    moment[0] += offset * sample.position[0];
    moment[1] += offset * sample.position[1];
    spread += offset * offset;
  }
  return static_cast<float>(std::hypot(moment[0], moment[1]) / spread);
}

}  // namespace saccade::track
