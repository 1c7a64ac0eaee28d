#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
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

enum class Direction { in, out };

constexpr std::string_view to_string(Direction direction) {
  return direction == Direction::in ? "in" : "out";
}

// More than `over` objects in a zone, for that many seconds.
struct CrowdOptions {
  int over = 0;
  double seconds = 0;

  friend bool operator==(const CrowdOptions&, const CrowdOptions&) = default;
};

// A rectangle on flat ground, which gives the picture its scale.
struct Ground {
  std::array<Point, 4> points;     // Its corners, in order around it.
  std::array<double, 2> metres{};  // From the first to the second, and from there to the third.

  friend bool operator==(const Ground&, const Ground&) = default;
};

struct ZoneOptions {
  std::string name;
  std::vector<Point> points;
  std::vector<std::string> classes;  // Labels. Empty takes all.
  Evidence evidence;
  double dwell = 0;  // Seconds inside that make a dwell event. 0 makes none.
  Hysteresis hysteresis;
  ActiveHours active;
  std::optional<CrowdOptions> crowd;
  double cooldown = 0;  // Seconds after an event in which no other of its kind is reported.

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
  std::optional<Direction> direction;  // The only one that counts.
  double cooldown = 0;

  friend bool operator==(const LineOptions&, const LineOptions&) = default;
};

// One source's rules.
struct RuleOptions {
  std::vector<ZoneOptions> zones;
  std::vector<LineOptions> lines;
  std::vector<std::vector<Point>> ignore;
  ActiveHours active;
  std::optional<Ground> ground;

  friend bool operator==(const RuleOptions&, const RuleOptions&) = default;
};

}  // namespace saccade::result
