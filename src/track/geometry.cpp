#include "track/geometry.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace saccade::track {
namespace {

constexpr double rounding = 1e-9;

double turn(Point from, Point to, Point point) {
  return (point.x - from.x) * (to.y - from.y) - (point.y - from.y) * (to.x - from.x);
}

double squared_distance(Point from, Point to, Point point) {
  const double dx = to.x - from.x;
  const double dy = to.y - from.y;
  const double length = dx * dx + dy * dy;
  const double projected = (point.x - from.x) * dx + (point.y - from.y) * dy;
  const double share = length > 0 ? std::clamp(projected / length, 0.0, 1.0) : 0;
  const double x = from.x + share * dx - point.x;
  const double y = from.y + share * dy - point.y;
  return x * x + y * y;
}

bool lies_on(Point from, Point to, Point point) {
  return squared_distance(from, to, point) <= rounding * rounding;
}

bool is_flat(std::span<const Point> polygon) {
  constexpr double thinnest = 1e-6;
  return std::ranges::all_of(polygon, [&](Point point) {
    return std::abs(signed_distance(polygon[0], polygon[1], point)) < thinnest;
  });
}

}  // namespace

Point foot_of(const Box& box, int width, int height) {
  return {std::clamp((double{box.left} + box.right) / 2 / std::max(width, 1), 0.0, 1.0),
          std::clamp(double{box.bottom} / std::max(height, 1), 0.0, 1.0)};
}

double signed_distance(Point from, Point to, Point point) {
  const double dx = to.x - from.x;
  const double dy = to.y - from.y;
  return turn(from, to, point) / std::sqrt(dx * dx + dy * dy);
}

bool segments_meet(Point a, Point b, Point c, Point d) {
  if (lies_on(a, b, c) || lies_on(a, b, d) || lies_on(c, d, a) || lies_on(c, d, b)) {
    return true;
  }
  // With a tolerance, so that rounding cannot join two separate stretches of one straight line.
  const auto opposite = [](double first, double second) {
    constexpr double tolerance = 1e-14;
    return std::min(first, second) < -tolerance && std::max(first, second) > tolerance;
  };
  return opposite(turn(a, b, c), turn(a, b, d)) && opposite(turn(c, d, a), turn(c, d, b));
}

bool contains(std::span<const Point> polygon, Point point) {
  bool inside = false;
  Point from = polygon.back();
  for (const Point to : polygon) {
    const double side = turn(from, to, point);
    if (std::abs(side) < 2 * rounding && lies_on(from, to, point)) {
      return true;
    }
    if ((from.y > point.y) != (to.y > point.y) && (side < 0) == (to.y > from.y)) {
      inside = !inside;
    }
    from = to;
  }
  return inside;
}

bool is_near_edge(std::span<const Point> polygon, Point point, double distance) {
  Point from = polygon.back();
  for (const Point to : polygon) {
    if (squared_distance(from, to, point) <= distance * distance) {
      return true;
    }
    from = to;
  }
  return false;
}

std::string polygon_fault(std::span<const Point> polygon) {
  const std::size_t count = polygon.size();
  if (count < 3) {
    return fmt::format("a polygon needs 3 different points or more, got {}", count);
  }
  if (is_flat(polygon)) {
    return "these points lie on one straight line, so they enclose nothing";
  }
  for (std::size_t first = 0; first < count; ++first) {
    for (std::size_t second = first + 2; second < (first == 0 ? count - 1 : count); ++second) {
      const Point a = polygon[first];
      const Point b = polygon[first + 1];
      const Point c = polygon[second];
      const Point d = polygon[(second + 1) % count];
      if (segments_meet(a, b, c, d)) {
        return fmt::format(
            "the edge from [{}, {}] to [{}, {}] meets the one from [{}, {}] to [{}, {}]; list the "
            "points in order around the outline",
            a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y);
      }
    }
  }
  return "";
}

}  // namespace saccade::track
