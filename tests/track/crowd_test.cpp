// Crowds, cooldowns, and lines that count one way.

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "track/scene.h"

namespace saccade::track {
namespace {

ZoneOptions queue(int over, double seconds, double cooldown = 0) {
  return {.name = "queue",
          .points = {{0, 0.4}, {1, 0.4}, {1, 1}, {0, 1}},
          .evidence = {.picture = true},
          .crowd = result::CrowdOptions{over, seconds},
          .cooldown = cooldown};
}

std::vector<Detection> people(int count) {
  std::vector<Detection> all;
  all.reserve(count);
  for (int place = 1; place <= count; ++place) {
    all.push_back(at(150.0F * static_cast<float>(place), 600));
  }
  return all;
}

std::vector<Event> about_crowds(const Scene& scene) {
  std::vector<Event> events = scene.events;
  std::erase_if(events, [](const Event& event) { return !is_about_crowd(event.kind); });
  return events;
}

TEST(Crowd, ComesAfterItsWaitAndClearsAfterADip) {
  Scene scene({.zones = {queue(2, 5)}});
  scene.hold(people(2), 10);
  scene.hold(people(3), 8);
  EXPECT_TRUE(scene.analyser->counts().at(0).crowded);
  scene.hold(people(1), 8);
  EXPECT_FALSE(scene.analyser->counts().at(0).crowded);

  const std::vector<Event> events = about_crowds(scene);
  ASSERT_EQ(events.size(), 2);
  const Event& crowd = events[0];
  EXPECT_EQ(std::tuple(crowd.kind, crowd.count, crowd.track, crowd.label, crowd.wanted.picture),
            std::tuple(EventKind::crowd, 3, 0, "person", true));
  EXPECT_EQ(crowd.box, (Box{100, 400, 500, 600}));
  EXPECT_NEAR(crowd.pts, 15.12, 1e-6);  // The third enters after the debounce.
  EXPECT_NEAR(crowd.duration, 5, 1e-6);
  const Event& clear = events[1];
  EXPECT_EQ(std::tuple(clear.kind, clear.count, clear.reason, clear.wanted.picture),
            std::tuple(EventKind::clear, 1, ExitReason::left, false));
  EXPECT_NEAR(clear.pts, 20.48, 0.05);  // Those who vanish are lost after half a second.
  EXPECT_NEAR(clear.duration, clear.pts - 2 - 10.12, 1e-6);
}

TEST(Crowd, OutlastsSomeoneWhoIsMissedForAMoment) {
  Scene scene({.zones = {queue(2, 5)}});
  for (int round = 0; round < 4; ++round) {
    scene.hold(people(3), 3);
    scene.hold(people(2), 1.4);
  }
  ASSERT_EQ(about_crowds(scene).size(), 1);
  EXPECT_NEAR(about_crowds(scene)[0].pts, 5.12, 1e-6);
}

TEST(Crowd, IsNotMadeOfABoxThatFlickersNowAndThen) {
  Scene scene({.zones = {queue(2, 5)}});
  for (int round = 0; round < 20; ++round) {
    scene.hold(people(3), 0.2);
    scene.hold(people(2), 1.6);
  }
  EXPECT_TRUE(about_crowds(scene).empty());
}

TEST(Crowd, ClearsWithTheReasonOfWhatEndsIt) {
  const auto crowded = [](double seconds) {
    Scene scene({.zones = {queue(1, 0)}});
    scene.hold(people(2), seconds);
    return scene;
  };
  Scene ended = crowded(1);
  ended.end();
  EXPECT_EQ(ended.story(), "enter enter crowd exit exit clear");
  EXPECT_EQ(ended.events.back().reason, ExitReason::ended);

  Scene cut = crowded(1);
  cut.interrupt(10);
  EXPECT_EQ(std::tuple(cut.events.back().kind, cut.events.back().reason),
            std::tuple(EventKind::clear, ExitReason::outage));

  Scene parked = crowded(4);
  parked.interrupt(10);
  parked.hold(people(2), 4);
  EXPECT_EQ(parked.story(), "enter enter crowd");
  EXPECT_TRUE(parked.analyser->set_rules({.zones = {queue(1, 0)}}).exits.empty());
  const Event clear = parked.analyser->set_rules({.zones = {queue(5, 0)}}).exits.at(2);
  EXPECT_EQ(std::tuple(clear.kind, clear.reason),
            std::tuple(EventKind::clear, ExitReason::changed));
}

TEST(Crowd, WakesASleepingCameraWhenItIsDue) {
  Scene scene({.zones = {queue(1, 10)}});
  scene.hold(people(2), 4);
  ASSERT_TRUE(scene.analyser->is_quiet());
  const auto stays_quiet_at = [&](double pts) {
    return scene.analyser->would_stay_quiet({pts, std::nullopt, 1000, 1000, scene.labels, 0.25F},
                                            {{people(2)[0]}, {people(2)[1]}});
  };
  EXPECT_TRUE(stays_quiet_at(10));
  EXPECT_FALSE(stays_quiet_at(10.2));
}

TEST(Cooldown, PutsOffACrowdThatIsStillThere) {
  Scene scene({.zones = {queue(1, 0, 30)}});
  scene.hold(people(2), 3);
  scene.hold(people(1), 10);
  scene.hold(people(2), 20);
  const std::vector<Event> events = about_crowds(scene);
  ASSERT_EQ(events.size(), 3);
  EXPECT_NEAR(events[2].pts - events[0].pts, 30, 1e-6);
}

TEST(Cooldown, MutesAVisitWholeAndSavesNoEvidenceOfIt) {
  Scene scene({.zones = {{.name = "porch",
                          .points = {{0.4, 0}, {1, 0}, {1, 1}, {0.4, 1}},
                          .evidence = {.clip = true},
                          .dwell = 0.5,
                          .cooldown = 5}}});
  scene.walk({{200, 500}, {600, 500}, {200, 500}, {600, 500}, {200, 500}, {600, 500}, {200, 500}});
  EXPECT_EQ(scene.story(), "enter dwell exit (enter) (dwell) (exit) enter dwell exit");
  const std::vector<Event> muted = take_muted(scene.events);
  EXPECT_EQ(scene.story(), "enter dwell exit enter dwell exit");
  EXPECT_TRUE(scene.events.at(0).wanted.clip);
  EXPECT_FALSE(muted.at(0).wanted.clip);
}

TEST(Cooldown, OfALineIsForEachDirection) {
  Scene scene({.lines = {{.name = "gate", .from = {0.5, 0}, .to = {0.5, 1}, .cooldown = 5}}});
  scene.walk({{300, 500}, {700, 500}, {300, 500}, {700, 500}, {300, 500}, {700, 500}});
  EXPECT_EQ(scene.story(), "in out (in) (out) in");
}

TEST(Line, WithADirectionCountsOnlyThatWay) {
  Scene scene(
      {.lines = {{.name = "gate", .from = {0.5, 0}, .to = {0.5, 1}, .direction = Direction::out}}});
  scene.walk({{300, 500}, {700, 500}, {300, 500}, {700, 500}, {300, 500}});
  EXPECT_EQ(scene.story(), "out out");
  const RuleCounts counts = scene.analyser->counts().at(0);
  EXPECT_EQ(std::tuple(counts.in, counts.out), std::tuple(0, 2));
}

// People come, go and are missed at random, and the camera drops out now and then.
Scene busy_day(unsigned seed, double cooldown) {
  std::mt19937 random(seed);
  ZoneOptions zone = queue(2, 1, cooldown);
  zone.dwell = 2;
  Scene scene({.zones = {zone}});
  scene.interval = 0.1;
  for (int spell = 0; spell < 60; ++spell) {
    const int count = static_cast<int>(random() % 6);
    scene.hold(people(count), 0.1 * static_cast<double>(1 + random() % 70));
    if (random() % 15 == 0) {
      scene.interrupt(3);
    }
  }
  scene.end();
  return scene;
}

TEST(Cooldown, ChangesNoCountAndLeavesEveryReportedEventItsEnding) {
  constexpr double cooldown = 8;
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    const Scene plain = busy_day(seed, 0);
    Scene scene = busy_day(seed, cooldown);
    const auto totals = [](const Scene& of) {
      const RuleCounts counts = of.analyser->counts().at(0);
      return std::tuple(counts.in, counts.out, counts.dwells,
                        of.events.size() - about_crowds(of).size());
    };
    EXPECT_EQ(totals(scene), totals(plain));
    EXPECT_FALSE(take_muted(scene.events).empty());
    EXPECT_FALSE(about_crowds(scene).empty());

    std::map<EventKind, double> last;
    std::map<std::int64_t, bool> open;  // By track, and the crowd's is 0.
    for (const Event& event : scene.events) {
      if (!is_ending(event.kind) && last.contains(event.kind)) {
        EXPECT_GE(event.pts - last[event.kind], cooldown - 1e-6);
      }
      last[event.kind] = event.pts;
      if (event.kind != EventKind::dwell) {
        EXPECT_EQ(std::exchange(open[event.track], !is_ending(event.kind)), is_ending(event.kind));
      }
    }
    EXPECT_TRUE(std::ranges::none_of(open, [](const auto& entry) { return entry.second; }));
  }
}

}  // namespace
}  // namespace saccade::track
