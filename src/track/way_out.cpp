#include "track/way_out.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "track/boxes.h"
#include "track/geometry.h"

namespace saccade::track {
namespace {

// In fractions of what is analysed.
constexpr double edge_margin = 0.015;  // By which a box may stop short of the edge that cuts it.
constexpr double longest_way = 0.25;

constexpr double slowest_pace = 0.1;  // In the box's own sizes a second.

// In seconds.
constexpr double shortest_look = 0.25;
constexpr double longest_look = 2.5;

// In fractions of what is analysed.
std::optional<WayOut> find_way(const Box& before, const Box& last, double seconds,
                               double interval) {
  const double look = std::clamp(interval, shortest_look, longest_look);
  const double elapsed = std::max(seconds, shortest_look);
  const Point foot = foot_of(last, 1, 1);
  const Shape from = shape_of(before);
  const Shape to = shape_of(last);
  const double slowest = slowest_pace * std::sqrt(from[2] * from[3]);
  std::optional<WayOut> way;
  double soonest = 0;
  for (int axis = 0; axis < 2; ++axis) {
    const auto [old_start, old_end] = span_of(before, axis);
    const auto [start, end] = span_of(last, axis);
    const bool onward = to[axis] > from[axis];
    const double gap = onward ? 1 - end : start;
    const double trailing = (onward ? start - old_start : old_end - end) / elapsed;
    const double leading = (onward ? end - old_end : old_start - start) / elapsed;
    // Only the picture's edge excuses a leading side that lags. Anywhere else the box is shrinking.
    const double speed = gap <= edge_margin ? trailing : std::min(trailing, leading);
    if (speed < slowest || gap > edge_margin + speed * look) {
      continue;
    }
    std::array place{foot.x, foot.y};
    const double time = (onward ? 1 - place[axis] : place[axis]) / speed;
    const double drift = (axis == 0 ? last.bottom - before.bottom : to[0] - from[0]) / elapsed;
    if (std::hypot(speed, drift) * (time - look) > longest_way || (way && time >= soonest)) {
      continue;
    }
    soonest = time;
    place[1 - axis] = std::clamp(place[1 - axis] + drift * time, 0.0, 1.0);
    place[axis] = onward ? 1 : 0;
    way = {.edge = {place[0], place[1]}};
    place[axis] += onward ? 1 : -1;
    way->beyond = {place[0], place[1]};
  }
  return way;
}

}  // namespace

std::optional<WayOut> find_way_out(const Box& before, const Box& last, double seconds,
                                   double interval, const Box& region) {
  const float width = region.right - region.left;
  const float height = region.bottom - region.top;
  const auto in_region = [&](const Box& box) {
    return Box{(box.left - region.left) / width, (box.top - region.top) / height,
               (box.right - region.left) / width, (box.bottom - region.top) / height};
  };
  const auto in_picture = [&](const Point& point) {
    return Point{region.left + point.x * width, region.top + point.y * height};
  };
  const std::optional<WayOut> way = find_way(in_region(before), in_region(last), seconds, interval);
  return way ? std::optional(WayOut{in_picture(way->edge), in_picture(way->beyond)}) : way;
}

}  // namespace saccade::track
