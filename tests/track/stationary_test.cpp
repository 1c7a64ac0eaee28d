#include <gtest/gtest.h>

#include "track/schedule.h"
#include "track/street.h"

namespace saccade::track {
namespace {

const Detection parked{standing(500, 550, 200, 120), 0.8F, car};
const Detection lorry{standing(500, 800, 550, 400), 0.85F, truck};
const Detection customer{standing(500, 580, 100, 300), 0.8F, person};

RuleOptions bay() {
  return {.zones = {zone_over({300, 400, 700, 620})}};
}

Detection shifted(Detection detection, double across) {
  detection.box.left += static_cast<float>(across);
  detection.box.right += static_cast<float>(across);
  return detection;
}

Detection scoring(Detection detection, float score) {
  detection.score = score;
  return detection;
}

TEST(Stationary, IsWhatHasStoodStillForTwoSeconds) {
  on_many_streets({}, [](Street& street) {
    street.play(3, [](double time) { return Boxes{shifted(customer, 100 * (time - 3))}; });
    street.keep(1.5, {customer});
    EXPECT_TRUE(street.last.stationary.empty());
    street.keep(2, {customer});
    for (int second = 0; second < 20; ++second) {
      street.keep(1, {customer});
      ASSERT_EQ(street.last.stationary, std::vector{true});
    }
    street.play(1.5, [](double time) { return Boxes{shifted(customer, 100 * time)}; });
    EXPECT_TRUE(street.last.stationary.empty());
    EXPECT_EQ(street.last.tracks.at(0), 1);
  });
}

TEST(Stationary, IsNothingThatKeepsMovingEvenOverThePicturesEdges) {
  for (const auto& [mover, speed] : {std::pair{customer, 30.0}, {lorry, 100}, {parked, 60}}) {
    on_many_streets({}, [&](Street& street) {
      street.play(1500 / speed, [&](double time) {
        EXPECT_TRUE(street.last.stationary.empty()) << speed << " at " << time;
        return Boxes{shifted(mover, speed * time - 750)};
      });
    });
  }
}

TEST(Stationary, KeepsItsIdWhileLorriesPassAndHideItBitByBit) {
  on_many_streets(bay(), [](Street& street) {
    street.keep(3, {parked});
    for (const double speed : {150, -60, 400}) {
      street.play(1600 / std::abs(speed), [&](double time) {
        const Detection passing = shifted(lorry, speed * time - std::copysign(800, speed));
        const float share = share_within(parked.box, passing.box);
        const int side = passing.box.left < lorry.box.left ? 0 : 2;
        return share > 0.7 ? Boxes{passing}
                           : Boxes{passing, {hidden(parked.box, side, share), 0.8F, car}};
      });
      ASSERT_EQ(street.story(), "enter") << speed;
      EXPECT_EQ(street.occupancy(), 1);
    }
  });
}

TEST(Stationary, ARowOfCarsKeepsItsIdsBehindALorryOrACarThatWaitsThere) {
  for (const int label : {truck, car}) {
    on_many_streets({.zones = {zone_over({0, 400, 1000, 620})}}, [&](Street& street) {
      const Boxes row{shifted(parked, -220), parked, shifted(parked, 220)};
      street.keep(12, row);
      street.play(36, [&](double time) {
        const double across = 100 * (time - std::clamp(time - 8, 0.0, 20.0)) - 800;
        const Detection passing = shifted({standing(500, 700, 400, 300), 0.9F, label}, across);
        Boxes boxes{passing};
        for (const Detection& one : row) {
          if (const float share = share_within(one.box, passing.box); share < 0.7) {
            const int side = passing.box.left < one.box.left ? 0 : 2;
            boxes.push_back({hidden(one.box, side, share), 0.8F, car});
          }
        }
        return boxes;
      });
      EXPECT_EQ(street.story(), "enter enter enter");
      EXPECT_EQ(street.occupancy(), 3);
    });
  }
}

TEST(Stationary, KeepsItsIdBehindAnyBoxForLongThoughThatIsSometimesMissed) {
  RuleOptions rules = bay();
  rules.zones[0].classes = {"car"};
  RuleOptions ignoring = rules;
  ignoring.ignore = {zone_over({0, 700, 1000, 1000}).points};
  for (const auto& [options, label] : {std::pair{rules, truck}, {rules, dog}, {ignoring, truck}}) {
    on_many_streets(
        options,
        [&](Street& street) {
          street.keep(4, {parked});
          street.play(300, [&](double) {
            return street.random() % 10 == 0 ? Boxes{} : Boxes{{lorry.box, 0.9F, label}};
          });
          street.keep(2, {{lorry.box, 0.9F, label}});
          EXPECT_EQ(street.occupancy(), 1);
          street.keep(1, {parked});
          EXPECT_EQ(street.story(), "enter");
          EXPECT_EQ(street.last.tracks.at(0), 1);
        },
        4);
  }
}

TEST(Stationary, KeepsItsIdForAsLongAsOneVehicleIsParkedBeforeIt) {
  const Box beside = standing(500, 560, 280, 170);
  for (const auto& [cover, score] : {std::pair{Detection{lorry.box, 0.85F, car}, 0.85F},
                                     {{beside, 0.85F, truck}, 0.85F},
                                     {lorry, 0.15F}}) {
    RuleOptions rules = bay();
    rules.zones[0].classes = {"car"};
    on_many_streets(
        rules,
        [&](Street& street) {
          const auto drive = [&](double from) {
            street.play(4, [&](double time) {
              const Detection driving = shifted(cover, 100 * (time + from));
              return share_within(parked.box, driving.box) > 0.6 ? Boxes{driving}
                                                                 : Boxes{driving, parked};
            });
          };
          street.keep(5, {parked});
          drive(-4);
          street.keep(4, {cover});
          street.keep(120, {scoring(cover, score)});
          drive(0);
          street.keep(1, {parked});
          EXPECT_EQ(street.story(), "enter") << cover.class_id << " " << score;
          EXPECT_EQ(street.last.tracks.at(0), 1);
        },
        5);
  }
}

TEST(Stationary, KeepsItsIdAndDwellsThroughANightOfWeakScores) {
  RuleOptions rules = bay();
  rules.zones[0].dwell = 60;
  Street street(0, rules);
  street.keep(3, {parked});
  street.keep(3600, {scoring(parked, 0.15F)});
  ASSERT_EQ(street.story(), "enter dwell");
  EXPECT_NEAR(street.events[1].duration, 60, 0.01);
  EXPECT_EQ(street.occupancy(), 1);
  EXPECT_EQ(street.id_of(parked), 1);
  street.interval = 2;
  street.keep(25 * 3600, {scoring(parked, 0.15F)});
  EXPECT_EQ(street.story(), "enter dwell exit");
}

TEST(Stationary, MayComeToRestOnWeakBoxesThatComeAndGo) {
  on_many_streets(bay(), [](Street& street) {
    street.play(4, [](double time) { return Boxes{shifted(parked, 100 * (time - 4))}; });
    street.keep(4, {scoring(parked, 0.15F)});
    street.play(90, [](double time) {
      return std::fmod(time, 4) < 2 ? Boxes{scoring(parked, 0.15F)} : Boxes{};
    });
    street.keep(1, {parked});
    EXPECT_EQ(street.story(), "enter");
  });
}

TEST(Stationary, OutlastsAnOutageWhichEndsWhatMoves) {
  on_many_streets(bay(), [](Street& street) {
    street.play(3, [](double time) { return Boxes{parked, shifted(customer, 50 * time)}; });
    street.interrupt(600);
    ASSERT_EQ(street.story(), "enter enter exit");
    EXPECT_EQ(street.events[2].label, "person");
    EXPECT_EQ(street.events[2].reason, ExitReason::outage);
    EXPECT_EQ(street.occupancy(), 1);
    street.keep(3, {});
    street.keep(1, {parked});
    EXPECT_EQ(street.story(), "enter enter exit");

    const double last_seen = street.pts - street.interval;
    street.interrupt(60);
    street.keep(6, {});
    ASSERT_EQ(street.story(), "enter enter exit exit");
    EXPECT_NEAR(street.events[3].pts, last_seen, 1e-6);
  });
}

TEST(Stationary, IsSomeoneNewAfterFiveSecondsThatNothingExplains) {
  const Detection counter{standing(500, 700, 600, 600), 0.9F, truck};
  for (const Boxes& always : {Boxes{}, Boxes{counter}}) {
    Boxes served = always;
    served.push_back(customer);
    on_many_streets(bay(), [&](Street& street) {
      street.start = WallTime{};
      street.keep(6, served);
      street.keep(4, always);
      EXPECT_EQ(street.occupancy(), 0);
      street.keep(6, served);
      EXPECT_EQ(street.occupancy(), 1);
      const double last_seen = street.pts - street.interval;
      street.keep(6, always);
      street.keep(3, served);
      ASSERT_EQ(street.story(), "enter exit enter");
      const Event& exit = street.events[1];
      EXPECT_EQ(exit.reason, ExitReason::lost);
      EXPECT_NEAR(exit.pts, last_seen, 1e-6);
      EXPECT_NEAR(exit.duration, last_seen - street.events[0].pts, 1e-6);
      EXPECT_NEAR(std::chrono::duration<double>(exit.time - WallTime{}).count(), last_seen, 1e-3);
      EXPECT_NE(street.events[2].track, exit.track);
    });
  }
}

TEST(Stationary, IsNotHeldByTheNextCustomerOnItsSpotOrPartlyBeforeIt) {
  const Detection nearer{standing(500, 780, 170, 450), 0.8F, person};
  for (const auto& [next, wait] : {std::pair{customer, 10.0}, {nearer, 40}}) {
    on_many_streets(bay(), [&](Street& street) {
      street.play(6, [&](double time) {
        return Boxes{customer, shifted(next, std::min(100 * time - 700, -100.0))};
      });
      const std::int64_t first = street.events.at(0).track;
      street.play(wait, [&](double time) {
        const Detection moved = shifted(next, std::min(100 * time - 100, 0.0));
        return Boxes{moved, {hidden(moved.box, 3, 0.4), 0.15F, person}};
      });
      EXPECT_NE(street.last.tracks.at(0), first);
      EXPECT_EQ(street.events.back().kind, EventKind::exit);
      EXPECT_EQ(street.events.back().track, first);
    });
  }
}

TEST(Exit, SaysWhyAndAMovingObjectIsSoonLost) {
  const auto reason_after = [](const std::function<void(Street&)>& ending) {
    RuleOptions rules{.zones = {zone_over({300, 400, 1000, 620})}};
    rules.active = {{parse_span("00:00-00:01")}, "UTC"};
    Street street(2, rules);
    street.start = WallTime{};
    street.play(2, [](double time) { return Boxes{shifted(customer, 50 * (time - 2))}; });
    ending(street);
    EXPECT_EQ(street.story(), "enter exit");
    EXPECT_EQ(street.occupancy(), 0);
    return to_string(street.events.back().reason);
  };
  for (const double speed : {-100, 100}) {
    EXPECT_EQ(reason_after([&](Street& street) {
                street.play(9, [&](double time) { return Boxes{shifted(customer, speed * time)}; });
              }),
              "left");
  }
  EXPECT_EQ(reason_after([](Street& street) {
              street.keep(1, {});
              EXPECT_EQ(std::pair(street.story(), street.occupancy()),
                        (std::pair<std::string, std::int64_t>("enter", 0)));
              street.keep(1.1, {});
            }),
            "lost");
  EXPECT_EQ(reason_after([](Street& street) { street.end(); }), "ended");
  EXPECT_EQ(reason_after([](Street& street) { street.keep(60, {customer}); }), "inactive");
}

TEST(Edit, KeepsTracksTimersAndTheCountsOfUnchangedRules) {
  RuleOptions rules{
      .zones = {zone_over({300, 400, 700, 620}, "kept"), zone_over({300, 400, 700, 620}, "changed"),
                zone_over({300, 400, 700, 620}, "removed")},
      .lines = {upright_line(400)}};
  rules.zones[0].dwell = 10;
  Street street(2, rules);
  street.play(4, [](double time) { return Boxes{shifted(customer, 100 * (time - 4))}; });
  street.keep(3, {customer});
  ASSERT_EQ(street.story(), "enter enter enter in");

  rules.zones[1].points[0].x = 0.2;
  rules.zones[2].name = "added";
  std::ranges::reverse(rules.zones);
  rules.lines.push_back(upright_line(600));
  rules.lines.back().name = "further";
  const RetiredRules retired = street.analyser->set_rules(rules);
  ASSERT_EQ(retired.exits.size(), 2);
  for (const Event& exit : retired.exits) {
    EXPECT_NE(exit.rule, "kept");
    EXPECT_EQ(exit.reason, ExitReason::changed);
  }
  street.keep(6, {customer});
  street.play(1.5, [](double time) { return Boxes{shifted(customer, 100 * time)}; });
  ASSERT_EQ(street.story(), "enter enter enter in enter enter dwell in");
  EXPECT_NEAR(street.events[6].pts, street.events[0].pts + 10, 1e-6);
  EXPECT_EQ(street.events.back().track, 1);
  for (const RuleCounts& counts : street.analyser->counts()) {
    EXPECT_EQ(std::pair(counts.in, counts.out), (std::pair<std::int64_t, std::int64_t>(1, 0)));
  }
}

TEST(Edit, LosesWhatItIgnoresAndTakesRulesAfterHavingNone) {
  Street street(2, bay());
  street.keep(3, {parked});
  street.analyser->set_rules({});
  street.keep(3, {parked});
  RuleOptions rules = bay();
  street.analyser->set_rules(rules);
  street.keep(1, {parked});
  rules.ignore = {rules.zones[0].points};
  street.analyser->set_rules(rules);
  street.keep(6, {parked});
  ASSERT_EQ(street.story(), "enter enter exit");
  EXPECT_EQ(street.events[2].track, 1);
}

}  // namespace
}  // namespace saccade::track
