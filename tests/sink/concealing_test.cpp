#include "sink/annotate/concealing.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <set>

#include "track/geometry.h"
#include "video/image/snapshot.h"

namespace saccade::sink {
namespace {

constexpr std::uint32_t colour_bits = 0xffffff;

class Concealing : public testing::Test {
 protected:
  Concealing() {
    frame.source = std::make_shared<result::Source>(result::Source{.privacy = privacy});
    frame.frame.picture.display_width = 1000;
    frame.frame.picture.display_height = 500;
  }

  void search_for(std::vector<std::string> labels) {
    frame.model = std::make_shared<result::ModelInfo>(result::ModelInfo{.blur = {labels}});
  }

  // With no black in it.
  video::Image noise(int width, int height) {
    video::Image image{width, height, std::vector<std::uint8_t>(4 * width * height)};
    std::ranges::generate(image.pixels, [&] { return 32 + random() % 224; });
    return image;
  }

  video::Image concealed(video::Image image) const {
    conceal(image.view(), frame);
    return image;
  }

  static std::uint32_t at(const video::Image& image, int x, int y) {
    std::uint32_t pixel = 0;
    std::memcpy(&pixel, &image.pixels[4 * (y * image.width + x)], sizeof pixel);
    return pixel & colour_bits;
  }

  double fraction() { return std::uniform_real_distribution<>()(random); }
  result::Point point() { return {fraction(), fraction()}; }

  std::mt19937 random{7};
  const std::shared_ptr<result::CurrentPrivacy> privacy =
      std::make_shared<result::CurrentPrivacy>();
  result::FrameResult frame;
};

TEST_F(Concealing, LeavesAPictureAloneWithoutPrivacy) {
  const video::Image image = noise(50, 25);
  EXPECT_EQ(concealed(image).pixels, image.pixels);
}

TEST_F(Concealing, EveryPixelOfAHiddenAreaIsBlackThoughAreasAndBoxesOverlap) {
  search_for({"person"});
  frame.blurred = {{200, 100, 800, 400}};
  for (int round = 0; round < 40; ++round) {
    const result::Polygons hide{{point(), point(), point()}, {point(), point(), point()}};
    privacy->set({hide, {"person"}});
    const video::Image image = concealed(noise(16 + random() % 90, 16 + random() % 90));
    for (int y = 0; y < image.height; ++y) {
      for (int x = 0; x < image.width; ++x) {
        const result::Point middle{(x + 0.5) / image.width, (y + 0.5) / image.height};
        if (track::contains(hide[0], middle) || track::contains(hide[1], middle)) {
          ASSERT_EQ(at(image, x, y), 0) << round;
        }
      }
    }
  }
}

TEST_F(Concealing, NothingOfAHiddenAreaGetsIntoAMosaicBesideIt) {
  search_for({"person"});
  privacy->set({{{{0, 0}, {0.5, 0}, {0.5, 1}, {0, 1}}}, {"person"}});
  frame.blurred = {{330, 100, 800, 400}};
  const video::Image one = noise(100, 50);
  video::Image other = one;
  for (int y = 0; y < other.height; ++y) {
    std::fill_n(&other.pixels[4 * y * other.width], 4 * 50, 255);
  }
  EXPECT_EQ(concealed(one).pixels, concealed(other).pixels);
}

TEST_F(Concealing, ABoxAndItsMarginKeepOnlyAFewCoarseColoursAtAnySizeAndPlace) {
  search_for({"person"});
  privacy->set({.blur = {"person"}});
  for (int round = 0; round < 60; ++round) {
    const int height = 8 + static_cast<int>(random() % 100);
    const double scale = height / 500.0;
    const auto left = static_cast<float>(fraction() * 990);
    const auto top = static_cast<float>(fraction() * 490);
    const Box box{left, top, std::min(1000.0F, left + 1 + static_cast<float>(fraction() * 600)),
                  std::min(500.0F, top + 1 + static_cast<float>(fraction() * 400))};
    frame.blurred = {box};
    const video::Image before = noise(2 * height, height);
    const video::Image after = concealed(before);
    // How far a pixel lies outside the box, beyond that share of the box's size.
    const auto outside = [&](int x, int y, double share) {
      const double across = (box.right - box.left) * share;
      const double down = (box.bottom - box.top) * share;
      return std::max({(box.left - across) * scale - x - 1, x - (box.right + across) * scale,
                       (box.top - down) * scale - y - 1, y - (box.bottom + down) * scale});
    };
    std::set<std::uint32_t> colours;
    for (int y = 0; y < after.height; ++y) {
      for (int x = 0; x < after.width; ++x) {
        if (outside(x, y, 0.1) <= 0) {
          ASSERT_EQ(at(after, x, y) & 0x0f0f0f, 0) << round;
          colours.insert(at(after, x, y));
        } else if (outside(x, y, 0.2) > 3) {
          ASSERT_EQ(at(after, x, y), at(before, x, y)) << round;
        }
      }
    }
    EXPECT_LE(colours.size(), 36) << round;
  }
}

TEST_F(Concealing, AFrameThatWasNotSearchedForWhatIsNowBlurredIsBlack) {
  const auto is_black = [&] { return at(concealed(noise(20, 10)), 19, 9) == 0; };
  privacy->set({.blur = {"person", "plate"}});
  EXPECT_TRUE(is_black());
  search_for({"person"});
  EXPECT_TRUE(is_black());
  search_for({"plate", "face", "person"});
  EXPECT_FALSE(is_black());
}

}  // namespace
}  // namespace saccade::sink
