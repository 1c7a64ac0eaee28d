#include <gtest/gtest.h>

#include <map>
#include <random>

#include "base/error.h"
#include "support/thrown.h"
#include "track/geometry.h"
#include "track/scene.h"
#include "track/schedule.h"

namespace saccade::track {
namespace {

using namespace std::chrono_literals;

ZoneOptions porch() {
  return {.name = "porch", .points = {{0.3, 0.4}, {0.7, 0.4}, {0.7, 1}, {0.3, 1}}};
}

LineOptions gate() {
  return {.name = "gate", .from = {0.5, 0.3}, .to = {0.5, 0.7}};
}

std::string story_of(const RuleOptions& rules, const std::vector<Point>& path, int label = person) {
  Scene scene(rules);
  scene.walk(path, label);
  scene.end();
  return scene.story();
}

TEST(Line, DrawnDownwardsCountsLeftToRightAsIn) {
  Scene scene({.lines = {gate()}});
  scene.walk({{300, 500}, {700, 500}, {300, 500}, {700, 500}});
  ASSERT_EQ(scene.story(), "in out in");
  const Event& event = scene.events[0];
  EXPECT_EQ(std::tuple(event.rule, event.track, event.label), std::tuple("gate", 1, "person"));
  EXPECT_EQ(event.box, at(530, 500).box);
  EXPECT_NEAR(event.pts, 23 * 0.04, 1e-9);
  const RuleCounts counts = scene.analyser->counts().at(0);
  EXPECT_EQ(std::tuple(counts.is_line, counts.in, counts.out), std::tuple(true, 2, 1));
}

TEST(Line, DrawnRightwardsCountsUpwardsAsIn) {
  const LineOptions sill{.name = "sill", .from = {0, 0.5}, .to = {1, 0.5}};
  EXPECT_EQ(story_of({.lines = {sill}}, {{500, 700}, {500, 300}}), "in");
}

TEST(Line, CountsOnlyItsSegmentAndOnlyTheFoot) {
  const RuleOptions rules{.lines = {gate()}};
  EXPECT_EQ(story_of(rules, {{300, 800}, {700, 800}}), "");
  EXPECT_EQ(story_of(rules, {{300, 800}, {700, 800}, {700, 500}, {300, 500}}), "out");
  EXPECT_EQ(story_of(rules, {{300, 700}, {700, 700}}), "in");
}

TEST(Line, IgnoresJitterOverItAndBack) {
  Scene scene({.lines = {gate()}});
  scene.walk({{300, 500}, {490, 500}});
  for (int round = 0; round < 10; ++round) {
    scene.hold({at(515, 500)}, 0.4);
    scene.hold({at(485, 500)}, 0.4);
  }
  scene.hold({at(540, 500)}, 0.08);  // Far enough, but too brief.
  scene.walk({{490, 500}, {300, 500}});
  scene.end();
  EXPECT_EQ(scene.story(), "");
}

TEST(Line, CountsAJumpBetweenFramesOrBehindAPillar) {
  Scene slow({.lines = {gate()}});
  slow.interval = 0.5;
  slow.show({at(430, 500)});
  slow.show({at(570, 500)});
  EXPECT_EQ(slow.story(), "in");

  Scene hidden({.lines = {gate()}});
  hidden.walk({{100, 500}, {400, 500}});
  hidden.hold({}, 0.8);
  hidden.show({at(610, 500)});
  EXPECT_EQ(hidden.story(), "in");
}

TEST(Line, CountsACrossingMadeBeforeTheTrackWasConfirmed) {
  Scene scene({.lines = {gate()}});
  scene.interval = 0.2;
  for (const float x : {480, 530, 580}) {
    scene.show({at(x, 500, 0.3F)});
  }
  ASSERT_EQ(scene.story(), "in");
  EXPECT_EQ(scene.events[0].track, 1);
}

TEST(Line, CountsAnObjectThatVanishesJustPastIt) {
  Scene scene({.lines = {gate()}});
  for (const float x : {410, 450, 490, 530}) {
    scene.show({at(x, 500)});
  }
  scene.hold({}, 3);
  EXPECT_EQ(scene.story(), "in");
}

TEST(Line, NearTheBottomEdgeCanStillBeCrossed) {
  const LineOptions sill{.name = "sill", .from = {0, 0.99}, .to = {1, 0.99}};
  EXPECT_EQ(story_of({.lines = {sill}}, {{500, 800}, {500, 1000}}), "out");
}

TEST(Zone, ReportsEnterOneDwellAndExit) {
  ZoneOptions zone = porch();
  zone.dwell = 1;
  zone.evidence = {.picture = true};
  Scene scene({.zones = {zone}});
  scene.walk({{100, 600}, {500, 600}});
  EXPECT_EQ(scene.analyser->counts().at(0).occupancy, 1);
  scene.hold({at(500, 600)}, 2);
  scene.walk({{510, 600}, {900, 600}});
  ASSERT_EQ(scene.story(), "enter dwell exit");
  EXPECT_NEAR(scene.events[0].pts, 22 * 0.04, 1e-9);
  EXPECT_NEAR(scene.events[1].duration, 1, 1e-9);
  EXPECT_NEAR(scene.events[2].duration, scene.events[2].pts - scene.events[0].pts, 1e-9);
  EXPECT_EQ(scene.events[0].wanted, zone.evidence);
  EXPECT_EQ(scene.events[2].wanted, Evidence{});
  const RuleCounts counts = scene.analyser->counts().at(0);
  EXPECT_EQ(std::tuple(counts.in, counts.out, counts.dwells, counts.occupancy),
            std::tuple(1, 1, 1, 0));
}

TEST(Zone, IgnoresJitterOnItsEdge) {
  Scene scene({.zones = {porch()}});
  for (int round = 0; round < 10; ++round) {
    scene.hold({at(315, 600)}, 0.4);
    scene.hold({at(285, 600)}, 0.4);
  }
  EXPECT_EQ(scene.story(), "enter");
}

TEST(Zone, IgnoresAGhostOfOneFrame) {
  Scene scene({.zones = {porch()}});
  scene.show({at(500, 600)});
  scene.hold({}, 3);
  EXPECT_EQ(scene.story(), "");
}

TEST(Zone, IsExitedByATrackThatEndsInside) {
  Scene scene({.zones = {porch()}});
  scene.hold({at(500, 600)}, 1);
  scene.hold({}, 1.9);
  EXPECT_EQ(scene.story(), "enter");
  scene.hold({}, 0.2);
  ASSERT_EQ(scene.story(), "enter exit");
  EXPECT_NEAR(scene.events[1].duration, 0.96 - scene.events[0].pts, 1e-9);
  EXPECT_EQ(scene.events[1].box, at(500, 600).box);
  EXPECT_EQ(story_of({.zones = {porch()}}, {{100, 600}, {500, 600}}), "enter exit");
}

TEST(Zone, HoldsABoxThatIsClippedAtThePicturesEdge) {
  EXPECT_EQ(story_of({.zones = {porch()}}, {{100, 1000}, {900, 1000}}), "enter exit");
}

TEST(Zone, KeepsItsPlaceWhenThePictureChangesSize) {
  Scene scene({.zones = {porch()}, .lines = {gate()}});
  scene.hold({at(400, 600)}, 1);
  scene.width = scene.height = 2000;
  scene.hold({{{700, 800, 900, 1200}, 0.9F, person}}, 3);
  EXPECT_EQ(scene.story(), "enter");
}

TEST(Rules, TakeOnlyTheirClassesInAnyLetterCase) {
  RuleOptions rules{.zones = {porch()}, .lines = {gate()}};
  rules.zones[0].classes = {"Car"};
  rules.lines[0].classes = {"person", "truck"};
  EXPECT_EQ(story_of(rules, {{100, 600}, {900, 600}}, car), "enter exit");
  EXPECT_EQ(story_of(rules, {{100, 600}, {900, 600}}, person), "in");
}

TEST(Rules, JudgeATrackByWhatItIsMostlyCalled) {
  RuleOptions rules{.zones = {porch()}, .lines = {gate()}};
  rules.zones[0].classes = {"truck"};
  Scene scene(rules);
  for (int step = 0; step < 80; ++step) {
    const bool mistaken = step % 10 >= 2 && step % 10 < 6 && step > 10;
    scene.show({at(static_cast<float>(100 + 10 * step), 600, 0.9F, mistaken ? truck : car)});
  }
  ASSERT_EQ(scene.story(), "in");
  EXPECT_EQ(scene.events[0].label, "car");
}

TEST(Rules, IgnoredBoxesAreDroppedWithTheTrackerOnOrOff) {
  for (const bool enabled : {true, false}) {
    Scene scene({.ignore = {porch().points}}, {.enabled = enabled});
    const Analysis analysis = scene.show({at(500, 600), at(500, 390)});
    EXPECT_EQ(analysis.detections, std::vector{at(500, 390)});
    EXPECT_EQ(analysis.tracks.at(0), enabled ? 1 : 0);
  }
}

TEST(Rules, ApplyToACameraOnlyInTheirHoursAndToAFileAlways) {
  const RuleOptions rules{
      .zones = {porch()}, .lines = {gate()}, .active = {{parse_span("22:00-22:01")}, "UTC"}};
  const WallTime opening = std::chrono::sys_days(std::chrono::January / 5 / 2026) + 22h;
  Scene scene(rules);
  scene.start = opening - 10s;
  scene.walk({{400, 600}, {600, 600}});
  scene.hold({at(600, 600)}, 80);
  scene.walk({{600, 600}, {400, 600}});
  scene.end();
  ASSERT_EQ(scene.story(), "enter exit");
  EXPECT_EQ(std::chrono::floor<std::chrono::seconds>(scene.events[0].time), opening);
  EXPECT_EQ(std::chrono::floor<std::chrono::seconds>(scene.events[1].time), opening + 60s);
  EXPECT_EQ(story_of(rules, {{400, 600}, {600, 600}}), "enter in exit");
}

TEST(Rules, EveryEnterHasItsExitWhateverHappens) {
  std::mt19937 random(4);
  ZoneOptions zone = porch();
  zone.dwell = 0.5;
  zone.active = {{parse_span("00:00-00:01"), parse_span("00:02-00:03")}, "UTC"};
  Scene scene({.zones = {zone}});
  scene.start = WallTime{};
  std::vector<Point> feet(6, {500, 500});
  while (scene.pts < 200) {
    std::vector<Detection> boxes;
    for (Point& foot : feet) {
      const auto step = [&](double& place) {
        place = std::clamp(place + static_cast<double>(random() % 81) - 40, 0.0, 1000.0);
        return static_cast<float>(place);
      };
      const float x = step(foot.x);
      const float y = step(foot.y);
      const float score = static_cast<float>(random() % 100) / 100;
      boxes.push_back(at(x, y, score, 1 + static_cast<int>(random() % 2)));
    }
    scene.interval = random() % 200 == 0 ? 4 : 0.04;
    scene.show(boxes);
    if (random() % 300 == 0) {
      scene.end();
    }
  }
  scene.end();
  std::map<std::int64_t, std::string> inside;
  std::map<std::int64_t, double> pts;
  for (const Event& event : scene.events) {
    ASSERT_GE(event.pts, std::exchange(pts[event.track], event.pts));
    ASSERT_GT(event.track, 0);
    ASSERT_GE(event.duration, 0);
    ASSERT_EQ(inside.emplace(event.track, event.label).second, event.kind == EventKind::enter);
    ASSERT_EQ(inside.at(event.track), event.label);
    if (event.kind == EventKind::exit) {
      inside.erase(event.track);
    }
  }
  EXPECT_TRUE(inside.empty());
  EXPECT_GT(scene.analyser->counts().at(0).in, 50);
  EXPECT_EQ(scene.analyser->counts().at(0).occupancy, 0);
}

TEST(Rules, CrossingsAlternateAndAddUpToWhereTheObjectEnds) {
  std::mt19937 random(5);
  for (int round = 0; round < 40; ++round) {
    const auto anywhere = [&] { return static_cast<double>(random() % 600) + 200; };
    Scene scene({.lines = {{.name = "cut", .from = {anywhere() / 1000, 0}, .to = {0.5, 1}}}});
    const bool ends_right = round % 2 == 0;
    scene.walk({{100, 900},
                {anywhere(), 300},
                {anywhere(), 800},
                {anywhere(), 400},
                {ends_right ? 900.0 : 100.0, 700}});
    for (std::size_t index = 0; index < scene.events.size(); ++index) {
      ASSERT_EQ(scene.events[index].direction, index % 2 == 0 ? Direction::in : Direction::out);
    }
    ASSERT_EQ(scene.events.size() % 2 == 1, ends_right) << round;
  }
}

TEST(Rules, AreCheckedAgainstTheTrackerAndTheModel) {
  const std::vector<std::string> labels{"person", "car"};
  RuleOptions rules{.zones = {porch()}, .lines = {gate()}};
  const auto refusal = [&](bool enabled) {
    return thrown<UsageError>([&] { check_rules(rules, {.enabled = enabled}, labels); });
  };
  rules.zones[0].classes = {"CAR"};
  EXPECT_EQ(refusal(true), "nothing was thrown");
  EXPECT_EQ(refusal(false), "zone porch needs tracks, but tracker.enabled is false; turn it on");
  rules.lines[0].name = "porch";
  EXPECT_EQ(refusal(true), "line porch: a zone of this source has the same name");
  rules.lines[0].classes = {"persons"};
  EXPECT_EQ(refusal(true),
            "line porch: the model reports no class named persons; did you mean person?");
}

TEST(Polygon, HoldsItsInsideAndItsEdgeInEitherWinding) {
  std::vector<Point> notched{{0, 0},      {1, 0},      {1, 1},    {0.75, 1},
                             {0.75, 0.5}, {0.25, 0.5}, {0.25, 1}, {0, 1}};
  for (int winding = 0; winding < 2; ++winding) {
    EXPECT_EQ(polygon_fault(notched), "");
    for (int column = -1; column <= 9; ++column) {
      for (int row = -1; row <= 9; ++row) {
        const bool in_square = column >= 0 && column <= 8 && row >= 0 && row <= 8;
        const bool in_notch = column > 2 && column < 6 && row > 4;
        EXPECT_EQ(contains(notched, {column / 8.0, row / 8.0}), in_square && !in_notch);
      }
    }
    std::ranges::reverse(notched);
  }
}

}  // namespace
}  // namespace saccade::track
