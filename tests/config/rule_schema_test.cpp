#include <gtest/gtest.h>

#include "base/error.h"
#include "config/schema.h"
#include "support/thrown.h"

namespace saccade::config {
namespace {

using namespace track;

Config read(const std::string& text) {
  return read_config(parse_document(text, {"site.yaml", true}));
}

RuleOptions rules_of(const std::string& keys) {
  return read("source_defaults: {" + keys + "}").source_defaults.rules;
}

// The message, from the key on.
std::string refusal(const std::string& keys) {
  const std::string message = thrown<UsageError>([&] { rules_of(keys); });
  const std::string place = "site.yaml:1: source_defaults.";
  return message.starts_with(place) ? message.substr(place.size()) : message;
}

std::string zone_with(const std::string& keys) {
  return "zones: [{name: a, points: [[0, 0], [1, 0], [1, 1]], " + keys + "}]";
}

constexpr const char* ground =
    "ground: {points: [[0, 1], [1, 1], [0.7, 0.4], [0.3, 0.4]], metres: [7, 30]}";

TEST(RuleKeys, EachReachesItsOption) {
  const Config config = read(R"(
tracker: {enabled: no, weak_confidence: 0.2, keep_lost: 5, similar_classes: [[cat, dog]]}
source_defaults:
  active: ["sat,sun 00:00-24:00", 22:00-06:00]
  timezone: europe/berlin
  ignore: [[[0, 0], [0.5, 0], [0, 0.5]]]
  zones:
    - {name: porch, points: [[0, 0], [1, 0], ["1", 1]], classes: [person], dwell: 30,
       hysteresis: 0.1, debounce: 1, active: always, timezone: UTC, evidence: [Picture, clip]}
  lines:
    - {name: gate, from: [0.5, 0], to: [0.5, 1], classes: "car, bus", evidence: clip}
)");
  EXPECT_EQ(config.tracker, (TrackerOptions{false, 0.2F, 5, {{"cat", "dog"}}}));
  const RuleOptions expected{
      {{"porch", {{0, 0}, {1, 0}, {1, 1}}, {"person"}, {true, true}, 30, {0.1, 1}, {{{}}, "UTC"}}},
      {{"gate", {0.5, 0}, {0.5, 1}, {"car", "bus"}, {false, true}}},
      {{{0, 0}, {0.5, 0}, {0, 0.5}}},
      {{{0x60, 0, 1440}, {0x7F, 1320, 360}}, "Europe/Berlin"}};
  EXPECT_EQ(config.source_defaults.rules, expected);
}

TEST(RuleKeys, OnStateReachTheirOptions) {
  const RuleOptions rules =
      rules_of(zone_with("crowd: {over: 3, for: 20}, cooldown: 60") +
               ", lines: [{name: b, from: [0, 0], to: [1, 1], direction: Out, cooldown: 5},"
               "{name: c, from: [0, 0], to: [1, 1], direction: both}], " +
               ground);
  EXPECT_EQ(rules.zones.at(0).crowd, (result::CrowdOptions{3, 20}));
  EXPECT_EQ(rules.zones.at(0).cooldown, 60);
  EXPECT_EQ(rules.lines.at(0).direction, result::Direction::out);
  EXPECT_EQ(rules.lines.at(0).cooldown, 5);
  EXPECT_EQ(rules.lines.at(1).direction, std::nullopt);
  EXPECT_EQ(rules.ground, (result::Ground{{{{0, 1}, {1, 1}, {0.7, 0.4}, {0.3, 0.4}}}, {7, 30}}));
}

TEST(RuleKeys, AnEmptyGroundTakesAwayTheDefault) {
  const Config config = read("source_defaults: {" + std::string(ground) +
                             "}\nsources: [a.mp4, {url: b.mp4, ground: {}}]");
  EXPECT_TRUE(config.sources.at(0).rules->ground);
  EXPECT_FALSE(config.sources.at(1).rules->ground);
}

TEST(RuleKeys, OfASourceReplaceTheDefaults) {
  const Config config = read("source_defaults: {active: 22:00-06:00, " + zone_with("dwell: 1") +
                             "}\nsources: [a.mp4, {url: b.mp4, active: [], zones: []}]");
  EXPECT_EQ(config.sources.at(0).rules, config.source_defaults.rules);
  EXPECT_EQ(config.sources.at(1).rules, RuleOptions{});
}

TEST(RuleKeys, TakeOutlinesAsDrawingToolsWriteThem) {
  EXPECT_EQ(rules_of("ignore: [[0, 0], [1, 0], [1, 0], [1, 1], [0, 0]]"),
            rules_of("ignore: [[[0, 0], [1, 0], [1, 1]]]"));
  EXPECT_EQ(rules_of("ignore: [[0.1, 0.1], [0.2, 0.2], [0.3, 0.3], [0.7, 0.7], [0.9, 0.1]]")
                .ignore.at(0)
                .size(),
            5);
}

TEST(RuleKeys, AreRefusedWithThePlaceAndTheCause) {
  const std::string line = "{name: a, from: [0, 0], to: [1, 1]}";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"ignore: [[[0, 0], [640, 0], [1, 1]]]",
       "ignore[0][1][0]: expected a fraction of the picture, from 0 to 1, got 640; if that is in "
       "pixels, divide"},
      {"ignore: [[0, -0.1]]", "ignore[0][1]: expected a fraction"},
      {"ignore: [[0, nan]]", "ignore[0][1]: expected a fraction"},
      {"ignore: [[0, 0, 1]]", "ignore[0]: expected 2 numbers, x and y, got 3"},
      {"ignore: [{points: []}]", "ignore[0]: expected a list of points"},
      {"ignore: [[0, 0], [1, 1], [0, 0]]", "ignore: a polygon needs 3 different points or more"},
      {"ignore: [[0.1, 0.1], [0.2, 0.2], [0.7, 0.7]]", "ignore: these points lie on one straight"},
      {"ignore: [[0, 0], [1, 0], [0, 1], [1, 1]]", "ignore: the edge from [1, 0] to [0, 1] meets"},
      {"ignore: [[0, 0], [1, 0], [0.5, 0], [0.5, 1]]",
       "ignore: the edge from [0, 0] to [1, 0] meets"},
      {"zones: [{name: a}]", "zones[0]: a zone needs points"},
      {"zones: {name: a}", "zones: expected a list of zones"},
      {"lines: [{from: [0, 0], to: [1, 1]}]", "lines[0]: a rule needs a name"},
      {R"(lines: [{name: "a\nb"}])", "lines[0].name: expected a name on one line"},
      {"lines: [{name: a, to: [1, 1]}]", "lines[0]: a line needs both ends"},
      {"lines: [{name: a, from: [1, 1], to: [1, 1]}]", "lines[0]: a line's ends are the same"},
      {"lines: [" + line + ", " + line + "]", "lines[1]: another zone or line"},
      {"lines: [" + line + "], " + zone_with(""), "lines[0]: another zone or line"},
      {zone_with("dwel: 3"), "zones[0].dwel: unknown key; did you mean dwell?"},
      {zone_with("dwell: -1"), "zones[0].dwell: expected seconds"},
      {zone_with("hysteresis: 10"), "zones[0].hysteresis: expected a fraction of the picture"},
      {zone_with("evidence: [video]"), "zones[0].evidence[0]: expected picture or clip, got video"},
      {zone_with("crowd: 3"), "zones[0].crowd: expected a limit and its seconds"},
      {zone_with("crowd: {for: 3}"), "zones[0].crowd: a crowd needs its limit"},
      {zone_with("crowd: {over: 2.5}"), "zones[0].crowd.over: expected a whole number"},
      {zone_with("cooldown: -1"), "zones[0].cooldown: expected seconds"},
      {"lines: [{name: a, direction: left}]", "lines[0].direction: expected"},
      {"ground: {metres: [7, 30]}", "ground: it needs both"},
      {"ground: {metres: [7, 0]}", "ground.metres[1]: expected metres"},
      {"ground: {points: [[0, 0], [1, 0], [1, 1]]}", "ground.points: expected the 4 corners"},
      {"ground: {points: [[0, 0], [1, 0], [0, 1], [1, 1]]}", "ground.points: no rectangle"},
      {"ground: {points: [[0, 0], [0.5, 0], [1, 0], [1, 1]]}", "ground.points: no rectangle"},
      {"active: [mon,wed 08:00-12:00]", "active[0]: expected hours"},
      {"active: {from: 22:00}", "active: expected hours such as 22:00-06:00"},
      {"timezone: Europe/Berln", "timezone: unknown time zone; did you mean Europe/Berlin?"},
  };
  for (const auto& [keys, start] : cases) {
    EXPECT_EQ(refusal(keys).substr(0, start.size()), start);
  }
}

TEST(RuleKeys, HaveLimits) {
  std::string many;
  for (int count = 0; count < 101; ++count) {
    many += "[0, 0],";
  }
  EXPECT_EQ(refusal("ignore: [" + many + "]"), "ignore: expected at most 100 points, got 101");
  EXPECT_EQ(refusal("zones: [" + many + "]"), "zones: expected at most 64 zones, got 101");
}

TEST(TrackerKeys, RefuseGroupsThatAreNone) {
  for (const char* groups : {"[car, truck]", "[[car, truck], [bus, Car]]"}) {
    const std::string text = std::string("tracker: {similar_classes: ") + groups + "}";
    EXPECT_TRUE(
        thrown<UsageError>([&] { read(text); }).starts_with("site.yaml:1: tracker.similar"));
  }
}

}  // namespace
}  // namespace saccade::config
