#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <set>
#include <sstream>

#include "base/error.h"
#include "config/sections.h"
#include "track/geometry.h"
#include "track/rules/ground.h"
#include "track/schedule.h"

namespace saccade::config {
namespace {

using pipeline::SourceOptions;
using result::LineOptions;
using result::Point;
using result::ZoneOptions;
using track::TrackerOptions;

constexpr std::size_t shape_limit = 64;  // Of each kind, for each source.
constexpr std::size_t point_limit = 100;
constexpr std::size_t span_limit = 32;
constexpr std::size_t label_limit = 1000;
constexpr std::size_t name_limit = 100;

std::vector<Value> items_up_to(const Value& value, std::size_t most, std::string_view things) {
  if (value.node().kind != Node::Kind::list) {
    value.mismatch(fmt::format("a list of {}", things));
  }
  if (const std::size_t count = value.node().children.size(); count > most) {
    value.refuse(fmt::format("expected at most {} {}, got {}", most, things, count));
  }
  return value.items();
}

std::vector<Value> one_or_more(const Value& value, std::size_t most, std::string_view things) {
  return value.is_scalar() ? std::vector{value} : items_up_to(value, most, things);
}

double read_coordinate(const Value& value) {
  constexpr std::string_view expected = "a fraction of the picture, from 0 to 1";
  constexpr double most = std::numeric_limits<double>::max();
  const double given = value.number(0, most, expected);
  if (given > 1) {
    value.refuse(fmt::format(
        "expected {}, got {}; if that is in pixels, divide it by the picture's width or height",
        expected, given));
  }
  return given;
}

Point read_point(const Value& value) {
  if (value.node().kind != Node::Kind::list) {
    value.mismatch("a point, such as [0.5, 0.25]");
  }
  const std::vector<Value> items = value.items();
  if (items.size() != 2) {
    value.refuse(fmt::format("expected 2 numbers, x and y, got {}", items.size()));
  }
  return {read_coordinate(items[0]), read_coordinate(items[1])};
}

// Drawing tools repeat a point at a double click, and repeat the first one to close the outline.
std::vector<Point> read_polygon(const Value& value) {
  std::vector<Point> points;
  for (const Value& item : items_up_to(value, point_limit, "points")) {
    points.push_back(read_point(item));
  }
  points.erase(std::unique(points.begin(), points.end()), points.end());
  if (points.size() > 1 && points.front() == points.back()) {
    points.pop_back();
  }
  if (const std::string fault = track::polygon_fault(points); !fault.empty()) {
    value.refuse(fault);
  }
  return points;
}

std::vector<std::string> read_labels(const Value& value) {
  std::vector<std::string> labels;
  if (value.is_scalar()) {
    std::istringstream parts(value.text("a label"));
    for (std::string part; std::getline(parts, part, ',');) {
      labels.emplace_back(trim(part));
    }
  } else {
    for (const Value& item : items_up_to(value, label_limit, "labels")) {
      labels.emplace_back(trim(item.text("a label")));
    }
  }
  if (labels.size() > label_limit || std::ranges::count(labels, "") > 0) {
    value.mismatch(fmt::format("at most {} labels, none of them empty", label_limit));
  }
  return labels;
}

std::string read_name(const Value& value) {
  const std::string expected = fmt::format("a name on one line, of at most {} bytes", name_limit);
  std::string name(trim(value.text(expected)));
  if (name.empty() || name.size() > name_limit || printable(name) != name) {
    value.mismatch(expected);
  }
  return name;
}

result::Evidence read_wanted_evidence(const Value& value) {
  using result::Evidence;
  Evidence wanted;
  for (const Value& item : one_or_more(value, 2, "kinds of evidence")) {
    const auto kind =
        item.choice<bool Evidence::*>({{"picture", &Evidence::picture}, {"clip", &Evidence::clip}});
    wanted.*kind = true;
  }
  return wanted;
}

// Gives a parser's complaint its place.
template <typename Parse>
auto parse_text(const Value& value, std::string_view expected, Parse parse) {
  const std::string text = value.text(expected);
  try {
    return parse(text);
  } catch (const UsageError& error) {
    constexpr std::string_view start = "expected ";
    const std::string_view problem = error.what();
    if (problem.starts_with(start)) {
      value.mismatch(problem.substr(start.size()));
    }
    value.refuse(problem);
  }
}

std::vector<result::WeeklySpan> read_spans(const Value& value) {
  constexpr std::string_view expected = "hours such as 22:00-06:00 or mon-fri 08:00-18:00";
  if (value.node().kind == Node::Kind::map) {
    value.mismatch(expected);
  }
  std::vector<result::WeeklySpan> spans;
  for (const Value& item : one_or_more(value, span_limit, "spans of hours")) {
    spans.push_back(parse_text(item, expected, track::parse_span));
  }
  return spans;
}

std::string read_time_zone(const Value& value) {
  return parse_text(value, "a time zone such as Europe/Berlin", track::find_time_zone);
}

double read_seconds(const Value& value) {
  return value.number(0, 1e6, "seconds, from 0 to 1000000");
}

void read_crowd(const Value& value, ZoneOptions& zone) {
  using result::CrowdOptions;
  const Fields<CrowdOptions> fields{
      {"over",
       [](const Value& in, CrowdOptions& out) {
         out.over = static_cast<int>(in.integer(0, 1000, "a whole number from 0 to 1000"));
       }},
      {"for", [](const Value& in, CrowdOptions& out) { out.seconds = read_seconds(in); }},
  };
  if (value.node().kind != Node::Kind::map) {
    value.mismatch("a limit and its seconds, such as {over: 3, for: 20}");
  }
  read_fields(value, fields, zone.crowd.emplace(CrowdOptions{.over = -1}));
  if (zone.crowd->over < 0) {
    value.refuse("a crowd needs its limit, as in {over: 3, for: 20}");
  }
}

void read_direction(const Value& value, LineOptions& line) {
  using result::Direction;
  line.direction = value.choice<std::optional<Direction>>(
      {{"in", Direction::in}, {"out", Direction::out}, {"both", std::nullopt}});
}

std::vector<Value> exactly(const Value& value, std::size_t count, std::string_view expected) {
  if (value.node().kind != Node::Kind::list) {
    value.mismatch(expected);
  }
  if (value.node().children.size() != count) {
    value.refuse(fmt::format("expected {}, got {}", expected, value.node().children.size()));
  }
  return value.items();
}

void read_corners(const Value& value, result::Ground& ground) {
  std::ranges::transform(exactly(value, 4, "the 4 corners of a rectangle on the ground"),
                         ground.points.begin(), read_point);
  if (const std::string fault = track::ground_fault(ground.points); !fault.empty()) {
    value.refuse(fault);
  }
}

void read_metres(const Value& value, result::Ground& ground) {
  std::ranges::transform(
      exactly(value, 2, "2 lengths, from the first corner to the second and on to the third"),
      ground.metres.begin(),
      [](const Value& item) { return item.number(0.01, 1e4, "metres, from 0.01 to 10000"); });
}

// An empty mapping takes away the one of `source_defaults`.
void read_ground(const Value& value, SourceOptions& source) {
  result::Ground ground;
  read_fields<result::Ground>(value, {{"points", read_corners}, {"metres", read_metres}}, ground);
  const bool has_points = ground.points != result::Ground().points;
  if (has_points != (ground.metres[0] > 0)) {
    value.refuse("it needs both the rectangle's four `points` and its two sides in `metres`");
  }
  source.rules.edit().ground = has_points ? std::optional(ground) : std::nullopt;
}

template <typename Rule>
Fields<Rule> with_common_fields(const Fields<Rule>& own) {
  Fields<Rule> fields{
      {"name", [](const Value& in, Rule& out) { out.name = read_name(in); }},
      {"classes", [](const Value& in, Rule& out) { out.classes = read_labels(in); }},
      {"hysteresis",
       [](const Value& in, Rule& out) {
         out.hysteresis.distance = in.number(0, 0.5, "a fraction of the picture, from 0 to 0.5");
       }},
      {"debounce",
       [](const Value& in, Rule& out) {
         out.hysteresis.seconds = in.number(0, 60, "seconds, from 0 to 60");
       }},
      {"active", [](const Value& in, Rule& out) { out.active.spans = read_spans(in); }},
      {"timezone", [](const Value& in, Rule& out) { out.active.timezone = read_time_zone(in); }},
      {"evidence", [](const Value& in, Rule& out) { out.evidence = read_wanted_evidence(in); }},
      {"cooldown", [](const Value& in, Rule& out) { out.cooldown = read_seconds(in); }},
  };
  fields.insert(fields.end(), own.begin(), own.end());
  return fields;
}

Fields<ZoneOptions> zone_fields() {
  return with_common_fields<ZoneOptions>({
      {"points", [](const Value& in, ZoneOptions& out) { out.points = read_polygon(in); }},
      {"dwell", [](const Value& in, ZoneOptions& out) { out.dwell = read_seconds(in); }},
      {"crowd", read_crowd},
  });
}

Fields<LineOptions> line_fields() {
  return with_common_fields<LineOptions>({
      {"from", [](const Value& in, LineOptions& out) { out.from = read_point(in); }},
      {"to", [](const Value& in, LineOptions& out) { out.to = read_point(in); }},
      {"direction", read_direction},
  });
}

void claim_name(const Value& item, const std::string& name, std::set<std::string>& names) {
  if (name.empty()) {
    item.refuse("a rule needs a name, which its events and counts carry");
  }
  if (!names.insert(name).second) {
    item.refuse("another zone or line of this source already has this name");
  }
}

void read_zones(const Value& value, SourceOptions& source) {
  const Fields<ZoneOptions> fields = zone_fields();
  std::set<std::string> names;
  std::vector<ZoneOptions>& zones = source.rules.edit().zones;
  zones.clear();
  for (const Value& item : items_up_to(value, shape_limit, "zones")) {
    ZoneOptions& zone = zones.emplace_back();
    read_fields(item, fields, zone);
    claim_name(item, zone.name, names);
    if (zone.points.empty()) {
      item.refuse("a zone needs points, such as [[0.1, 0.5], [0.6, 0.5], [0.6, 1.0]]");
    }
  }
}

void read_lines(const Value& value, SourceOptions& source) {
  constexpr Point unset{-1, -1};
  constexpr double shortest = 1e-6;
  const Fields<LineOptions> fields = line_fields();
  std::set<std::string> names;
  for (const ZoneOptions& zone : source.rules->zones) {
    names.insert(zone.name);
  }
  std::vector<LineOptions>& lines = source.rules.edit().lines;
  lines.clear();
  for (const Value& item : items_up_to(value, shape_limit, "lines")) {
    LineOptions& line = lines.emplace_back(LineOptions{.from = unset, .to = unset});
    read_fields(item, fields, line);
    claim_name(item, line.name, names);
    if (line.from == unset || line.to == unset) {
      item.refuse("a line needs both ends, such as from: [0.5, 0.0] and to: [0.5, 1.0]");
    }
    if (std::hypot(line.to.x - line.from.x, line.to.y - line.from.y) < shortest) {
      item.refuse("a line's ends are the same point, so nothing can cross it");
    }
  }
}

bool is_one_polygon(const Node& node) {
  return !node.children.empty() && node.children[0].kind == Node::Kind::list &&
         !node.children[0].children.empty() &&
         node.children[0].children[0].kind == Node::Kind::scalar;
}

result::Polygons read_polygons(const Value& value) {
  result::Polygons polygons;
  for (const Value& item : is_one_polygon(value.node())
                               ? std::vector{value}
                               : items_up_to(value, shape_limit, "polygons")) {
    polygons.push_back(read_polygon(item));
  }
  return polygons;
}

void read_similar_classes(const Value& value, TrackerOptions& options) {
  std::set<std::string> seen;
  options.similar_classes.clear();
  for (const Value& item : items_up_to(value, shape_limit, "groups of labels")) {
    const std::vector<std::string>& group = options.similar_classes.emplace_back(read_labels(item));
    if (group.size() < 2) {
      item.refuse("a group needs two labels or more, as in [[car, truck], [cat, dog]]");
    }
    for (const std::string& label : group) {
      if (!seen.insert(lower_case(label)).second) {
        item.refuse("a label can be in one group only, and only once");
      }
    }
  }
}

Fields<TrackerOptions> tracker_fields() {
  return {
      {"enabled", [](const Value& in, TrackerOptions& out) { out.enabled = in.boolean(); }},
      {"weak_confidence",
       [](const Value& in, TrackerOptions& out) {
         out.weak_confidence = static_cast<float>(in.number(0, 1, "a number from 0 to 1"));
       }},
      {"keep_lost",
       [](const Value& in, TrackerOptions& out) {
         out.keep_lost = in.number(0, 600, "seconds, from 0 to 600");
       }},
      {"similar_classes", read_similar_classes},
      {"appearance", [](const Value& in, TrackerOptions& out) { out.appearance = in.file_path(); }},
  };
}

Fields<PrivacyOptions> privacy_fields() {
  return {{"blur", [](const Value& in, PrivacyOptions& out) { out.blur = read_labels(in); }}};
}

}  // namespace

void read_hide(const Value& value, SourceOptions& source) {
  source.hide = read_polygons(value);
}

void read_privacy(const Value& value, Config& config) {
  read_fields(value, privacy_fields(), config.privacy);
}

std::vector<std::string> privacy_keys() {
  return keys_under("privacy.", privacy_fields());
}

Fields<SourceOptions> rule_fields() {
  return {
      {"zones", read_zones},
      {"lines", read_lines},
      {"ignore",
       [](const Value& in, SourceOptions& out) { out.rules.edit().ignore = read_polygons(in); }},
      {"ground", read_ground},
      {"active",
       [](const Value& in, SourceOptions& out) { out.rules.edit().active.spans = read_spans(in); }},
      {"timezone",
       [](const Value& in, SourceOptions& out) {
         out.rules.edit().active.timezone = read_time_zone(in);
       }},
  };
}

std::vector<std::string> rule_keys() {
  std::vector<std::string> keys{"ignore", "ground", "active", "timezone"};
  std::ranges::copy(keys_under("zones[].", zone_fields()), std::back_inserter(keys));
  std::ranges::copy(keys_under("lines[].", line_fields()), std::back_inserter(keys));
  return keys;
}

void read_tracker(const Value& value, Config& config) {
  read_fields(value, tracker_fields(), config.tracker);
}

std::vector<std::string> tracker_keys() {
  return keys_under("tracker.", tracker_fields());
}

}  // namespace saccade::config
