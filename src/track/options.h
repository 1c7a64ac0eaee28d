#pragma once

#include <string>
#include <vector>

namespace saccade::track {

// The config's `tracker` section.
struct TrackerOptions {
  bool enabled = true;
  // Boxes from this score up to `model.confidence` keep tracks alive, and are not reported.
  float weak_confidence = 0.1F;

  friend bool operator==(const TrackerOptions&, const TrackerOptions&) = default;
};

// In fractions of the picture as displayed.
struct Point {
  double x = 0;
  double y = 0;

  friend bool operator==(const Point&, const Point&) = default;
};

// What an event saves.
struct Evidence {
  bool picture = false;
  bool clip = false;

  friend bool operator==(const Evidence&, const Evidence&) = default;
};

struct ZoneOptions {
  std::string name;
  std::vector<Point> points;
  std::vector<std::string> classes;  // Labels. Empty takes all.
  Evidence evidence;

  friend bool operator==(const ZoneOptions&, const ZoneOptions&) = default;
};

struct LineOptions {
  std::string name;
  Point from;
  Point to;
  std::vector<std::string> classes;
  Evidence evidence;

  friend bool operator==(const LineOptions&, const LineOptions&) = default;
};

// One source's rules.
struct RuleOptions {
  std::vector<ZoneOptions> zones;
  std::vector<LineOptions> lines;
  std::vector<std::vector<Point>> ignore;

  friend bool operator==(const RuleOptions&, const RuleOptions&) = default;
};

}  // namespace saccade::track
