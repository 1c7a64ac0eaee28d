#include "pipeline/stages/box_selection.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "model/options.h"

namespace saccade::pipeline {
namespace {

using Objects = std::vector<result::Object>;

constexpr float weak = 0.1F;
constexpr Picture picture{.display_width = 640, .display_height = 480};

Objects passing(Objects objects, const ClassThresholds& thresholds) {
  std::erase_if(objects, [&](const auto& each) { return each.score < thresholds[each.class_id]; });
  return objects;
}

TEST(BoxSelection, BlursEveryWeakBoxAndKeepsTheSameOnesAsWithoutBlurring) {
  std::mt19937 random(3);
  for (int round = 0; round < 300; ++round) {
    Objects seen(random() % 40);
    for (float score = 1; result::Object & object : seen) {
      score *= 0.92F;
      object = {{{score, 0, 9, 9}, score, static_cast<int>(random() % 3)}};
    }
    const bool tracks = random() % 2 == 0;
    result::ModelInfo plain{.max_detections = static_cast<int>(1 + random() % 12)};
    result::Blur blur{.labels = {"any"}};
    ClassThresholds asked;
    for (int index = 0; index < 3; ++index) {
      const float least = std::array{0.3F, 0.6F, INFINITY}[random() % 3];
      plain.class_thresholds.push_back(least);
      blur.thresholds_without.push_back(tracks && std::isfinite(least) ? weak : least);
      blur.classes.push_back(random() % 2 == 0);
      asked.push_back(blur.classes.back() ? weak : blur.thresholds_without.back());
    }
    result::ModelInfo blurring = plain;
    blurring.blur = blur;

    Objects without = passing(seen, blur.thresholds_without);
    EXPECT_TRUE(boxes_to_blur(without, plain, picture).empty());
    keep_wanted(without, plain);
    Objects with = passing(seen, asked);
    const std::vector<Box> blurred = boxes_to_blur(with, blurring, picture);
    keep_wanted(with, blurring);
    ASSERT_EQ(with, without) << round;
    for (const result::Object& object : seen) {
      ASSERT_EQ(std::ranges::count(blurred, object.box) > 0,
                blur.classes[object.class_id] && object.score >= weak);
    }
  }
}

TEST(BoxSelection, BlursTheWholeFrameWhenTheEngineHadNoRoomForMore) {
  const result::ModelInfo blurring{.blur = {{"person"}, {false, true}, {weak, weak}}};
  EXPECT_TRUE(boxes_to_blur(Objects(model::max_detections_limit - 1), blurring, picture).empty());
  EXPECT_EQ(boxes_to_blur(Objects(model::max_detections_limit), blurring, picture),
            (std::vector<Box>{{0, 0, 640, 480}}));
}

}  // namespace
}  // namespace saccade::pipeline
