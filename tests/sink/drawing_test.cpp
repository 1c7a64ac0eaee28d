#include "sink/annotate/drawing.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace saccade::sink {
namespace {

// A frame of 800 by 600 pixels, drawn on a black image of half that size.
class Drawing : public testing::Test {
 protected:
  using Pixels = std::vector<std::uint8_t>;
  static constexpr int width = 400;
  static constexpr int height = 300;

  Drawing() {
    source->rules.zones = {{.name = "porch", .points = {{0.5, 0.5}, {0.9, 0.5}, {0.9, 0.9}}}};
    source->rules.lines = {{.name = "gate", .from = {0.1, 0.2}, .to = {0.1, 0.9}}};
    frame.frame.picture = {.display_width = 800, .display_height = 600};
    frame.objects = {{{{200, 160, 360, 400}, 0.9F, 0}, 7}};
    frame.counts = {{.rule = "porch"}, {.rule = "gate", .is_line = true}};
  }

  Pixels draw() const {
    Pixels pixels(4 * width * height);
    draw_frame({pixels.data(), width, height, 4 * width}, frame);
    return pixels;
  }

  static bool is_drawn(const Pixels& pixels, int x, int y) {
    return pixels.at(4 * (y * width + x) + 1) != 0;
  }

  std::shared_ptr<result::Source> source = std::make_shared<result::Source>();
  result::FrameResult frame{.source = source};
};

TEST_F(Drawing, ShowsBoxesZonesAndLinesAtTheImagesScale) {
  const Pixels pixels = draw();
  EXPECT_TRUE(is_drawn(pixels, 100, 150));
  EXPECT_TRUE(is_drawn(pixels, 140, 200));
  EXPECT_TRUE(is_drawn(pixels, 101, 72));
  EXPECT_FALSE(is_drawn(pixels, 140, 150));
  EXPECT_TRUE(is_drawn(pixels, 360, 200));
  EXPECT_TRUE(is_drawn(pixels, 280, 210));
  EXPECT_TRUE(is_drawn(pixels, 40, 200));
  EXPECT_FALSE(is_drawn(pixels, 330, 180));
}

TEST_F(Drawing, JoinsThePointsOfAPersonThatAreSeen) {
  constexpr std::ptrdiff_t left_shoulder = 5;
  std::vector<float> points(std::size_t{17} * 3);
  // Both shoulders and the left elbow, which is hidden.
  std::ranges::copy(std::array<float, 9>{240, 240, 1, 320, 240, 0.6F, 240, 320, 0.4F},
                    points.begin() + 3 * left_shoulder);
  frame.objects[0].extra = frame.extras.add(result::ExtraKind::keypoints, points);
  const Pixels pixels = draw();
  EXPECT_TRUE(is_drawn(pixels, 140, 120));
  EXPECT_FALSE(is_drawn(pixels, 120, 140));
  EXPECT_FALSE(is_drawn(pixels, 120, 160));
}

TEST_F(Drawing, CaptionsFollowTheFramesOwnLabelsTracksAttributesAndCounts) {
  Pixels last = draw();
  const auto has_changed = [&] { return std::exchange(last, draw()) != draw(); };
  EXPECT_FALSE(has_changed());
  for (const char* label : {"cat", "plate"}) {
    frame.model = std::make_shared<result::ModelInfo>(result::ModelInfo{.labels = {label}});
    EXPECT_TRUE(has_changed());
  }
  frame.objects[0].track = 8;
  EXPECT_TRUE(has_changed());
  frame.objects[0].attributes = {{.label = "red"}};
  EXPECT_TRUE(has_changed());
  for (std::int64_t* count : {&frame.counts[0].occupancy, &frame.counts[0].in, &frame.counts[1].in,
                              &frame.counts[1].out}) {
    ++*count;
    EXPECT_TRUE(has_changed());
  }
}

}  // namespace
}  // namespace saccade::sink
