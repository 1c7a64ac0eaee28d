#include "server/api/rules_json.h"

#include <fmt/core.h>

#include <array>

#include "config/sections.h"

namespace saccade::server {
namespace {

using Json = nlohmann::ordered_json;

Json point_json(const result::Point& point) {
  return Json::array({point.x, point.y});
}

Json polygon_json(const std::vector<result::Point>& points) {
  return list_of(points, point_json);
}

std::string span_text(const result::WeeklySpan& span) {
  constexpr std::array names{"mon", "tue", "wed", "thu", "fri", "sat", "sun"};
  std::string days;
  for (std::size_t day = 0; day < names.size() && span.days != result::WeeklySpan().days; ++day) {
    if ((span.days >> day & 1U) != 0) {
      days.append(days.empty() ? "" : ",").append(names.at(day));
    }
  }
  return fmt::format("{}{}{:02}:{:02}-{:02}:{:02}", days, days.empty() ? "" : " ", span.from / 60,
                     span.from % 60, span.to / 60, span.to % 60);
}

void add_hours(Json& json, const result::ActiveHours& hours) {
  if (!hours.spans.empty()) {
    json["active"] = list_of(hours.spans, span_text);
  }
  if (!hours.timezone.empty()) {
    json["timezone"] = hours.timezone;
  }
}

// The config's keys, of which the rare ones are left out at their defaults.
Json rule_json(const auto& rule) {
  const result::Hysteresis usual;
  Json json{{"name", rule.name}, {"classes", rule.classes}};
  if (rule.hysteresis.distance != usual.distance) {
    json["hysteresis"] = rule.hysteresis.distance;
  }
  if (rule.hysteresis.seconds != usual.seconds) {
    json["debounce"] = rule.hysteresis.seconds;
  }
  if (rule.cooldown > 0) {
    json["cooldown"] = rule.cooldown;
  }
  add_hours(json, rule.active);
  if (rule.evidence.picture) {
    json["evidence"].push_back("picture");
  }
  if (rule.evidence.clip) {
    json["evidence"].push_back("clip");
  }
  return json;
}

Json zone_json(const result::ZoneOptions& zone) {
  Json json = rule_json(zone);
  json["points"] = polygon_json(zone.points);
  if (zone.dwell > 0) {
    json["dwell"] = zone.dwell;
  }
  if (zone.crowd) {
    json["crowd"] = {{"over", zone.crowd->over}, {"for", zone.crowd->seconds}};
  }
  return json;
}

Json line_json(const result::LineOptions& line) {
  Json json = rule_json(line);
  json["from"] = point_json(line.from);
  json["to"] = point_json(line.to);
  if (line.direction) {
    json["direction"] = to_string(*line.direction);
  }
  return json;
}

}  // namespace

Json rules_json(const result::RuleOptions& rules) {
  Json json{{"zones", list_of(rules.zones, zone_json)},
            {"lines", list_of(rules.lines, line_json)},
            {"ignore", list_of(rules.ignore, polygon_json)}};
  if (rules.ground) {
    json["ground"] = {{"points", list_of(rules.ground->points, point_json)},
                      {"metres", rules.ground->metres}};
  }
  add_hours(json, rules.active);
  return json;
}

result::RuleOptions read_rules(const config::Node& map, result::RuleOptions rules) {
  pipeline::SourceOptions source{.rules = std::move(rules)};
  config::read_fields(config::Value(map, ""), config::rule_fields(), source);
  return source.rules;
}

}  // namespace saccade::server
