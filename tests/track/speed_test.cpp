#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>

#include "track/rules/ground.h"
#include "track/scene.h"

namespace saccade::track {
namespace {

// A pinhole above the origin that looks along y and downwards. Its picture is 1920 by 1080.
struct Camera {
  double height = 6;
  double tilt = 0.4;
  double focal = 1400;

  double depth(Position at, double up) const {
    return at[1] * std::cos(tilt) + (height - up) * std::sin(tilt);
  }

  Point pixel(Position at, double up = 0) const {
    const double down = (height - up) * std::cos(tilt) - at[1] * std::sin(tilt);
    return {960 + focal * at[0] / depth(at, up), 540 + focal * down / depth(at, up)};
  }

  Point fraction(Position at) const { return {pixel(at).x / 1920, pixel(at).y / 1080}; }

  result::Ground ground() const {
    return {{fraction({-4, 9}), fraction({4, 9}), fraction({4, 24}), fraction({-4, 24})}, {8, 15}};
  }

  Box person_at(Position at) const {
    const Point foot = pixel(at);
    const double half = focal * 0.3 / depth(at, 0);
    return {static_cast<float>(foot.x - half), static_cast<float>(pixel(at, 1.75).y),
            static_cast<float>(foot.x + half), static_cast<float>(foot.y)};
  }
};

Scene scene_of(const RuleOptions& rules, double fps = 25) {
  Scene scene(rules);
  scene.width = 1920;
  scene.height = 1080;
  scene.interval = 1 / fps;
  return scene;
}

TEST(Ground, FindsAnyPointFromCornersInAnyOrderAroundIt) {
  std::mt19937 random(1);
  const auto between = [&](double least, double most) {
    return std::uniform_real_distribution(least, most)(random);
  };
  for (int round = 0; round < 200; ++round) {
    const Camera camera{between(3, 12), between(0.2, 1.2), between(600, 2000)};
    result::Ground ground = camera.ground();
    for (int turn = 0; turn < round % 4; ++turn) {
      std::ranges::rotate(ground.points, ground.points.begin() + 1);
      std::swap(ground.metres[0], ground.metres[1]);
    }
    if (round % 8 >= 4) {
      std::ranges::reverse(ground.points);
    }
    ASSERT_EQ(ground_fault(ground.points), "");
    const Position from{between(-9, 9), between(5, 35)};
    const Position to{between(-9, 9), between(5, 35)};
    const Position start = GroundPlane(ground).locate(camera.fraction(from)).value();
    const Position end = GroundPlane(ground).locate(camera.fraction(to)).value();
    EXPECT_NEAR(std::hypot(end[0] - start[0], end[1] - start[1]),
                std::hypot(to[0] - from[0], to[1] - from[1]), 1e-6);
  }
}

TEST(Ground, HasNoPlaceForTheSkyOrTheFarDistance) {
  const Camera camera{.tilt = 0.2};
  const GroundPlane plane(camera.ground());
  EXPECT_TRUE(plane.locate(camera.fraction({0, 45})));
  EXPECT_FALSE(plane.locate(camera.fraction({0, 55})));
  EXPECT_FALSE(plane.locate({0.5, 0}));
}

// The relative error of every speed of one who goes 10 m through the middle of the rectangle.
std::vector<double> errors_of(double speed, double heading, double fps, float jitter) {
  const Camera camera;
  Scene scene = scene_of({.ground = camera.ground()}, fps);
  std::mt19937 random(1);
  std::uniform_real_distribution<float> noise(-jitter, jitter);
  std::vector<double> errors;
  while (scene.pts * speed <= 10) {
    const double gone = scene.pts * speed - 5;
    Box box = camera.person_at({gone * std::cos(heading), 15 + gone * std::sin(heading)});
    for (float* edge : {&box.left, &box.top, &box.right, &box.bottom}) {
      *edge += noise(random);
    }
    if (const std::optional<float> found = scene.show({{box, 0.9F}}).speeds.at(0)) {
      errors.push_back(std::abs(*found / speed - 1));
    }
  }
  std::ranges::sort(errors);
  return errors;
}

TEST(Speed, IsWithinFivePercentOfAKnownMotion) {
  double worst = 0;
  double worst_median = 0;
  for (const double fps : {10, 25}) {
    for (const double speed : {1.4, 4.0, 10.0}) {
      for (int eighth = 0; eighth < 8; ++eighth) {
        SCOPED_TRACE(testing::Message() << fps << " fps, " << speed << " m/s, way " << eighth);
        const double heading = eighth * std::numbers::pi / 4;
        const std::vector<double> exact = errors_of(speed, heading, fps, 0);
        ASSERT_GE(exact.size(), (10 / speed - 0.5) * fps);
        EXPECT_LT(exact.back(), 0.05);
        const std::vector<double> rough = errors_of(speed, heading, fps, 1);
        EXPECT_LT(rough.at(rough.size() / 2), 0.05);
        worst = std::max(worst, exact.back());
        worst_median = std::max(worst_median, rough.at(rough.size() / 2));
      }
    }
  }
  RecordProperty("worst", std::to_string(worst));
  RecordProperty("worst_median_with_jitter", std::to_string(worst_median));
}

// A metre is 100 pixels of a Scene's picture.
constexpr result::Ground from_above{{{{0, 0}, {1, 0}, {1, 1}, {0, 1}}}, {10, 10}};

TEST(Speed, IsInEventsAndIsZeroForWhatStands) {
  Scene scene(
      {.lines = {{.name = "gate", .from = {0.5, 0}, .to = {0.5, 1}}}, .ground = from_above});
  scene.walk({{200, 500}, {700, 500}});
  EXPECT_NEAR(scene.events.at(0).speed.value(), 2.5, 0.001);
  scene.hold({at(700, 500)}, 4);
  EXPECT_EQ(scene.show({at(702, 501)}).speeds.at(0), 0);
}

TEST(Speed, IsAbsentForANewTrackAndForAFootOutOfSight) {
  Scene scene({.ground = from_above});
  scene.walk({{200, 500}, {400, 500}});
  scene.hold({}, 3);
  // It has the slot of the first, and none of its past.
  EXPECT_EQ(scene.show({at(700, 800)}).speeds.at(0), std::nullopt);
  scene.walk({{700, 810}, {700, 980}});
  EXPECT_NEAR(scene.show({at(700, 990)}).speeds.at(0).value(), 2.5, 0.001);
  EXPECT_EQ(scene.show({at(700, 1000)}).speeds.at(0), std::nullopt);
}

TEST(Speed, FollowsAnEditOfTheGround) {
  Scene scene({.ground = from_above});
  scene.walk({{200, 500}, {400, 500}});
  scene.analyser->set_rules({.ground = result::Ground{from_above.points, {20, 20}}});
  scene.walk({{410, 500}, {530, 500}});
  EXPECT_NEAR(scene.show({at(540, 500)}).speeds.at(0).value(), 5, 0.001);
  scene.analyser->set_rules({});
  EXPECT_EQ(scene.show({at(550, 500)}).speeds.at(0), std::nullopt);
}

}  // namespace
}  // namespace saccade::track
