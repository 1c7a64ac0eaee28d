#include <gtest/gtest.h>

#include "track/street.h"

namespace saccade::track {
namespace {

const Box van = standing(500, 630, 250, 160);

// From 0 to 1 and back once in 6 s, in steps or over that many seconds.
double coming_and_going(double time, double ramp) {
  const double phase = std::fmod(time, 6);
  return std::clamp(std::min(phase - 1, 5.5 - phase) / ramp, 0.0, 1.0);
}

// Lines and zones' edges just beside the van's foot, on the three sides to which hiding moves it.
RuleOptions around_the_van() {
  RuleOptions rules{
      .zones = {zone_over({485, 615, 515, 700}, "own"), zone_over({0, 0, 1000, 610}, "behind"),
                zone_over({0, 0, 480, 1000}, "left"), zone_over({520, 0, 1000, 1000}, "right")},
      .lines = {level_line(610), upright_line(485), upright_line(515)}};
  rules.lines[2].name = "other";
  return rules;
}

TEST(PartlyHidden, AParkedVanMakesNoEventFromAnySide) {
  for (const int side : {0, 1, 2, 3}) {
    for (const auto& [share, ramp] : {std::pair{0.33, 0.001}, {0.6, 0.001}, {0.6, 1.5}}) {
      SCOPED_TRACE(testing::Message() << share << " of side " << side << " in " << ramp << " s");
      on_many_streets(around_the_van(), [&](Street& street) {
        const auto show = [&](double part) { return Boxes{{hidden(van, side, part), 0.8F, car}}; };
        street.play(18, [&](double time) { return show(share * coming_and_going(time, ramp)); });
        street.keep(40, show(share));
        street.keep(8, {});
        EXPECT_EQ(street.story(), "enter exit");
        EXPECT_EQ(street.events.back().reason, ExitReason::lost);
      });
    }
  }
}

TEST(PartlyHidden, AVanThatWasHiddenFromTheStartCrossesOnlyWhenItDrivesOff) {
  for (const auto& [speed, story] : {std::pair{-100.0, "in"}, {100, ""}}) {
    on_many_streets({.lines = {level_line(605)}}, [&](Street& street) {
      street.keep(4, {{hidden(van, 3, 0.35), 0.8F, car}});
      street.keep(8, {{van, 0.8F, car}});
      EXPECT_EQ(street.story(), "");
      street.play(2, [&](double time) {
        return Boxes{{standing(500, 630 + speed * time, 250, 160), 0.8F, car}};
      });
      EXPECT_EQ(street.story(), story);
    });
  }
}

TEST(PartlyHidden, AVanThatIsUncoveredBackOverALineIsNotCountedAgain) {
  on_many_streets({.lines = {level_line(605)}}, [](Street& street) {
    const auto at_foot = [](double foot, double share) {
      return Boxes{{hidden(standing(500, foot, 250, 160), 3, share), 0.8F, car}};
    };
    street.play(6, [&](double time) { return at_foot(std::max(830 - 100 * time, 630.0), 0.35); });
    street.keep(10, at_foot(630, 0));
    street.play(2, [&](double time) { return at_foot(630 - 100 * time, 0); });
    EXPECT_EQ(street.story(), "in");
  });
}

TEST(PartlyHidden, SomeoneWhoWalksAlongALineBehindAHedgeMakesNoCrossing) {
  for (const double ramp : {0.001, 0.7}) {
    on_many_streets({.lines = {level_line(600)}}, [&](Street& street) {
      street.play(12, [&](double time) {
        const Box walker = standing(100 + 65 * time, 640, 100, 300);
        return Boxes{{hidden(walker, 3, 0.4 * coming_and_going(time, ramp)), 0.8F}};
      });
      street.end();
      EXPECT_EQ(street.story(), "") << ramp;
    });
  }
}

TEST(PartlyHidden, ARealCrossingCountsOnceWheneverTheHidingFalls) {
  for (const int side : {0, 1, 2, 3}) {
    for (const int way : {0, 1, 2, 3}) {
      SCOPED_TRACE(testing::Message() << "side " << side << ", way " << way);
      const RuleOptions rules{.lines = {way % 2 == 0 ? upright_line(500) : level_line(600)}};
      on_many_streets(
          rules,
          [&](Street& street) {
            const double from = std::uniform_real_distribution(-1.0, 4.0)(street.random);
            const double to = from + std::uniform_real_distribution(0.5, 5.0)(street.random);
            street.play(6, [&](double time) {
              const double gone = (way < 2 ? -90 : 90) * (time - 3);
              const Box whole = way % 2 == 0 ? standing(500 + gone, 600, 200, 200)
                                             : standing(500, 600 + gone, 200, 200);
              return Boxes{{hidden(whole, side, time > from && time < to ? 0.35 : 0), 0.8F}};
            });
            street.end();
            EXPECT_EQ(street.story(), way == 1 || way == 2 ? "in" : "out") << from << " " << to;
          },
          40);
    }
  }
}

TEST(PartlyHidden, SomeoneWhoUsesADoorBesideALineIsCounted) {
  on_many_streets({.lines = {upright_line(540)}}, [](Street& street) {
    street.play(12, [](double time) {
      const Box whole = standing(700 - 80 * std::abs(time - 5), 600, 120, 300);
      const double share = std::max(480.0 - whole.left, 0.0) / 120;
      return share > 0.8 ? Boxes{} : Boxes{{hidden(whole, 0, share), 0.8F}};
    });
    EXPECT_EQ(street.story(), "in out");
  });
}

TEST(Distance, SomeoneWhoWalksStraightAwayAndBackIsNotTakenForHidden) {
  on_many_streets({.lines = {level_line(600)}}, [](Street& street) {
    street.play(18, [](double time) {
      const double height = 2000 / (4 + std::clamp(7 - std::abs(time - 10), 0.0, 4.0));
      return Boxes{{standing(500, 250 + height, height / 3, height), 0.8F}};
    });
    EXPECT_EQ(street.story(), "in out");
  });
}

// Someone who is this far past the edge on that side, where 0 has the foot on it.
Boxes at_edge(int side, double past) {
  const double along = side < 2 ? -past : 1000 + past;
  return {{side % 2 == 0 ? standing(along, 600, 150, 300) : standing(500, along, 150, 300), 0.8F}};
}

RuleOptions near_edge(int side, double gap) {
  const double place = side < 2 ? gap : 1000 - gap;
  return {.lines = {side % 2 == 0 ? upright_line(place) : level_line(place)}};
}

TEST(Edge, WalkingOutOverALineAndBackInCountsOnceEachAtAllFour) {
  for (const int side : {0, 1, 2, 3}) {
    for (const double gap : {0, 10, 50, 100}) {
      for (const double speed : {50, 150}) {
        SCOPED_TRACE(testing::Message() << "side " << side << ", " << gap << " at " << speed);
        on_many_streets(near_edge(side, gap), [&](Street& street) {
          street.play(750 / speed, [&](double time) { return at_edge(side, speed * time - 400); });
          street.keep(3, {});
          const bool out_is_in = side == 1 || side == 2;
          ASSERT_EQ(street.story(), out_is_in ? "in" : "out");
          street.play(750 / speed, [&](double time) { return at_edge(side, 350 - speed * time); });
          EXPECT_EQ(street.story(), out_is_in ? "in out" : "out in");
        });
      }
    }
  }
}

TEST(Edge, ARegionsEdgeIsAWayOutAsThePicturesIs) {
  for (const bool has_region : {false, true}) {
    Scene scene({.lines = {{.name = "gate", .from = {0.58, 0}, .to = {0.58, 1}}}});
    const float edge = 0.6F * static_cast<float>(scene.width);
    scene.region.right = has_region ? 0.6F : 1;
    for (float x = edge - 300; x < edge - 20; x += static_cast<float>(150 * scene.interval)) {
      Detection walker = at(x, 600);
      walker.box.right = std::min(walker.box.right, edge);
      scene.show({walker});
    }
    scene.hold({}, 3);
    EXPECT_EQ(scene.events.size(), has_region ? 1 : 0);
  }
}

TEST(Edge, ABoxThatLosesItsTopOnTheWayOutStillLeavesByTheSide) {
  on_many_streets(near_edge(2, 10), [](Street& street) {
    street.play(6, [](double time) {
      const Box whole = standing(500 + 100 * time, 850, 250, 800);
      const double gone = std::clamp(time - 4.3, 0.0, 0.6);
      return time > 4.9 ? Boxes{} : Boxes{{hidden(whole, 1, gone), 0.8F}};
    });
    street.keep(2, {});
    EXPECT_EQ(street.story(), "in");
  });
}

TEST(Edge, OneWhoStopsShortOfTheLineCountsOnlyByWalkingOn) {
  for (const int side : {0, 1, 2, 3}) {
    for (const double then : {-100, 0, 100}) {
      SCOPED_TRACE(testing::Message() << "side " << side << ", then " << then);
      on_many_streets(near_edge(side, 30), [&](Street& street) {
        const double stop = side == 1 ? -200 : -60;
        street.play(7,
                    [&](double time) { return at_edge(side, std::min(100 * time - 400, stop)); });
        street.play(4, [&](double time) { return at_edge(side, stop + then * time); });
        street.keep(8, {});
        EXPECT_EQ(street.events.size(), then > 0 ? 1 : 0);
      });
    }
  }
}

TEST(Labels, ThatTakeTurnsOrComeTogetherOnOneBoxAreOneTrackWithOneLabel) {
  const RuleOptions rules{.zones = {zone_over({300, 0, 700, 1000})}, .lines = {upright_line(500)}};
  for (const int other : {person, car, bicycle}) {
    for (const int turn : {0, 1, 3}) {
      SCOPED_TRACE(testing::Message() << "label " << other << " in turns of " << turn);
      on_many_streets(rules, [&](Street& street) {
        int frame = 0;
        street.play(8, [&](double time) {
          const Box box = standing(100 + 100 * time, 700, 120, 100);
          return turn == 0 ? Boxes{{box, 0.75F, dog}, {box, 0.7F, other}}
                           : Boxes{{box, 0.7F, frame++ / turn % 2 == 0 ? dog : other}};
        });
        ASSERT_EQ(street.story(), "enter in exit");
        for (const Event& event : street.events) {
          EXPECT_EQ(event.track, 1);
          EXPECT_EQ(event.label, turn == 0 ? "dog" : street.events[0].label);
        }
      });
    }
  }
}

TEST(Labels, ARiderAndABicycleOrAPersonAndALoadStayTwoThoughEitherIsMissed) {
  for (const auto& [width, height, label] :
       {std::tuple{180, 170, bicycle}, {110, 200, bicycle}, {80, 120, dog}}) {
    on_many_streets({.lines = {upright_line(500)}}, [&](Street& street) {
      street.play(8, [&](double time) {
        const double x = 100 + 100 * time;
        Boxes boxes{{standing(x, 680, 100, 260), 0.8F, person},
                    {standing(x, 700, width, height), 0.7F, label}};
        if (const unsigned missed = street.random() % 8; missed < 2) {
          boxes.erase(boxes.begin() + missed);
        }
        return boxes;
      });
      ASSERT_EQ(street.story(), "in in");
      EXPECT_NE(street.events[0].label, street.events[1].label);
    });
  }
  Scene head_on;
  EXPECT_EQ(head_on.show({at(500, 500, 0.9F, person), at(500, 505, 0.8F, bicycle)}).tracks,
            (std::vector<std::int64_t>{1, 2}));
}

TEST(Labels, OneThatPassesBeforeAnotherOfItsSizeTakesNothingFromIt) {
  on_many_streets({}, [](Street& street) {
    const Detection sitting{standing(500, 700, 120, 100), 0.7F, person};
    street.play(8, [&](double time) {
      const Detection passing{standing(100 + 100 * time, 700, 120, 100), 0.8F, dog};
      return overlap(passing.box, sitting.box) > 0.5 ? Boxes{passing} : Boxes{passing, sitting};
    });
    EXPECT_EQ(street.last.tracks, (std::vector<std::int64_t>{1, 2}));
  });
}

}  // namespace
}  // namespace saccade::track
