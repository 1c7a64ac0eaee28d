#pragma once

#include <string>
#include <vector>

// A source's zones and lines, as its config gives them.
namespace saccade::result {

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

// A stretch of local time that returns every week.
struct WeeklySpan {
  unsigned days = 0x7F;  // On which it starts. Bit 0 is Monday.
  int from = 0;          // Minutes since midnight.
  int to = 24 * 60;      // When not after `from`, on the next day.

  friend bool operator==(const WeeklySpan&, const WeeklySpan&) = default;
};

// When rules apply. Whatever a rule leaves empty, it takes from its source.
struct ActiveHours {
  std::vector<WeeklySpan> spans;  // A source's are empty for always.
  std::string timezone;           // An IANA name. A source's is empty for the machine's own.

  friend bool operator==(const ActiveHours&, const ActiveHours&) = default;
};

// What it takes for an object to have changed sides.
struct Hysteresis {
  double distance = 0.02;  // Past a line or out of a zone, in fractions of the picture.
  double seconds = 0.1;

  friend bool operator==(const Hysteresis&, const Hysteresis&) = default;
};

struct ZoneOptions {
  std::string name;
  std::vector<Point> points;
  std::vector<std::string> classes;  // Labels. Empty takes all.
  Evidence evidence;
  double dwell = 0;  // Seconds inside that make a dwell event. 0 makes none.
  Hysteresis hysteresis;
  ActiveHours active;

  friend bool operator==(const ZoneOptions&, const ZoneOptions&) = default;
};

struct LineOptions {
  std::string name;
  Point from;
  Point to;
  std::vector<std::string> classes;
  Evidence evidence;
  Hysteresis hysteresis;
  ActiveHours active;

  friend bool operator==(const LineOptions&, const LineOptions&) = default;
};

// One source's rules.
struct RuleOptions {
  std::vector<ZoneOptions> zones;
  std::vector<LineOptions> lines;
  std::vector<std::vector<Point>> ignore;
  ActiveHours active;

  friend bool operator==(const RuleOptions&, const RuleOptions&) = default;
};

}  // namespace saccade::result
