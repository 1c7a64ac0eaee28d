#pragma once

#include <span>
#include <string>

#include "saccade/detection.h"
#include "track/options.h"

// Everything here is in fractions of the picture.
namespace saccade::track {

// The middle of the box's bottom edge, which is what rules judge. Always within the picture.
Point foot_of(const Box& box, int width, int height);

// Positive on the right of a line that is drawn from top to bottom.
double signed_distance(Point from, Point to, Point point);

// Whether two segments share a point.
bool segments_meet(Point a, Point b, Point c, Point d);

// A polygon's edge belongs to it.
bool contains(std::span<const Point> polygon, Point point);

bool is_near_edge(std::span<const Point> polygon, Point point, double distance);

// Why these points make no usable polygon. Empty when they make one.
std::string polygon_fault(std::span<const Point> polygon);

}  // namespace saccade::track
