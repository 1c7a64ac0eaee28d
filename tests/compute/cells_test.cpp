#include "compute/cells.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>
#include <vector>

#include "support/random_picture.h"

namespace saccade {
namespace {

constexpr InputFormat input{.width = 64, .height = 64, .fit = Fit::centred};

// A grey picture, with twice the pixels along each side that the network sees.
struct Canvas {
  static constexpr int width = 128;
  static constexpr int height = 90;

  void paint(int plane, int left, int top, int side, int level) {
    for (int y = top; y < top + side; ++y) {
      std::fill_n(planes[plane].begin() + y * width + left, side, level);
    }
  }

  std::vector<Cell> cells() const {
    Picture picture = picture_form(width, height);
    for (int plane = 0; plane < 3; ++plane) {
      picture.planes[plane] = {planes[plane].data(), width};
    }
    const FrameSlot slot = make_slot(picture, input);
    std::vector<Cell> all(cell_count(slot));
    for (int index = 0; index < std::ssize(all); ++index) {
      all[index] = measure_cell(slot, index);
    }
    return all;
  }

  bool has_changed() const {
    return !std::ranges::equal(cells(), Canvas().cells(), std::not_fn(cells_differ));
  }

  std::vector<std::vector<std::uint8_t>> planes{3, std::vector<std::uint8_t>(width* height, 128)};
};

TEST(Cells, StrongNoiseInEveryPixelIsNoChange) {
  std::mt19937 random(1);
  Canvas canvas;
  for (std::uint8_t& level : canvas.planes[0]) {
    level = 128 - 15 + random() % 31;
  }
  EXPECT_FALSE(canvas.has_changed());
}

TEST(Cells, AnObjectOfOneCellsSizeIsSeenWhereverItLies) {
  constexpr int side = 2 * cell_side;
  for (int top = 0; top <= Canvas::height - side; top += 2) {
    for (const int left : {0, 7, side / 2, 41, Canvas::width - side}) {
      Canvas canvas;
      canvas.paint(0, left, top, side, 128 + 4 * (cell_tolerance + 1));
      ASSERT_TRUE(canvas.has_changed()) << left << ", " << top;
    }
  }
}

TEST(Cells, AChangeOfColourAloneIsSeen) {
  for (const int plane : {1, 2}) {
    Canvas canvas;
    canvas.paint(plane, 8, 8, cell_side, 128 - cell_tolerance);
    EXPECT_FALSE(canvas.has_changed());
    canvas.paint(plane, 8, 8, cell_side, 128 - cell_tolerance - 1);
    EXPECT_TRUE(canvas.has_changed());
  }
}

TEST(Cells, DeepSamplesCountInLevelsOfEightBits) {
  for (const int depth : {10, 16}) {
    const auto sample = static_cast<std::uint16_t>(200 << (depth - 8));
    Picture picture = picture_form(1, 1);
    picture.bit_depth = depth;
    picture.planes.fill({reinterpret_cast<const std::uint8_t*>(&sample), 2, 2});
    EXPECT_EQ(measure_cell(make_slot(picture, input), 5), 200U * 0x010101U);
  }
}

}  // namespace
}  // namespace saccade
