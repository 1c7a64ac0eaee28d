#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "track/boxes.h"
#include "track/scene.h"

namespace saccade::track {

using Boxes = std::vector<Detection>;

constexpr std::array<double, 5> frame_rates{2, 5, 10, 30, 60};

inline Box standing(double x, double foot, double width, double height) {
  return box_of({static_cast<float>(x), static_cast<float>(foot - height / 2),
                 static_cast<float>(width), static_cast<float>(height)});
}

// With that share gone from side 0 to 3: the left, the top, the right or the bottom.
inline Box hidden(Box box, int side, double share) {
  const Shape shape = shape_of(box);
  const std::array edges{&box.left, &box.top, &box.right, &box.bottom};
  *edges.at(side) += static_cast<float>(share) * shape[2 + side % 2] * (side < 2 ? 1.0F : -1.0F);
  return box;
}

inline LineOptions upright_line(double x) {
  return {.name = "upright", .from = {x / 1000, 0}, .to = {x / 1000, 1}};
}

inline LineOptions level_line(double y) {
  return {.name = "level", .from = {0, y / 1000}, .to = {1, y / 1000}};
}

inline ZoneOptions zone_over(const Box& box, std::string name = "zone") {
  const Box part = in_fractions(box, 1000, 1000);
  return {.name = std::move(name),
          .points = {{part.left, part.top},
                     {part.right, part.top},
                     {part.right, part.bottom},
                     {part.left, part.bottom}}};
}

// A scene as a detector gives it: edges jitter, the picture cuts boxes off, and what is mostly
// outside it is missed. The seed chooses the frame rate.
struct Street : Scene {
  Street(unsigned seed, const RuleOptions& rules) : Scene(rules), random(seed) {
    interval = 1 / frame_rates.at(seed % frame_rates.size());
  }

  // The script is given the seconds since this call.
  void play(double seconds, const std::function<Boxes(double)>& script) {
    for (const double begun = pts; pts < begun + seconds - interval / 2;) {
      Boxes boxes = script(pts - begun);
      std::erase_if(boxes, [](const Detection& one) {
        return share_within(one.box, {0, 0, 1000, 1000}) < 0.3;
      });
      for (Detection& one : boxes) {
        for (float* edge : {&one.box.left, &one.box.top, &one.box.right, &one.box.bottom}) {
          *edge = std::clamp(*edge + jitter(random), 0.0F, 1000.0F);
        }
      }
      last = show(boxes);
    }
  }

  void keep(double seconds, const Boxes& boxes) {
    play(seconds, [&](double) { return boxes; });
  }

  std::int64_t occupancy() const { return analyser->counts().at(0).occupancy; }

  std::mt19937 random;
  std::normal_distribution<float> jitter{0, 2};
  Analysis last;
};

// Makes a street with these rules for each of many seeds.
inline void on_many_streets(const RuleOptions& rules, const std::function<void(Street&)>& check,
                            unsigned seeds = 20) {
  for (unsigned seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    Street street(seed, rules);
    SCOPED_TRACE(testing::Message() << "seed " << seed << ", " << 1 / street.interval << " fps");
    check(street);
  }
}

}  // namespace saccade::track
