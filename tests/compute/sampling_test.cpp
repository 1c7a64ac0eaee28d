#include "compute/sampling.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "support/expected_input.h"

namespace saccade {
namespace {

Rgb levels_at(const FrameSlot& slot, int x, int y) {
  return slot.picture.bit_depth > 8 ? input_levels<std::uint16_t>(slot, 114, x, y)
                                    : input_levels<std::uint8_t>(slot, 114, x, y);
}

FrameSlot unscaled(const Picture& picture) {
  return make_slot(picture, {.width = picture.display_width, .height = picture.display_height});
}

Rgb convert(std::array<std::uint16_t, 3> samples, ColorMatrix matrix, bool full_range, int depth) {
  Picture picture = picture_form(1, 1);
  picture.matrix = matrix;
  picture.full_range = full_range;
  picture.bit_depth = depth;
  for (int index = 0; index < 3; ++index) {
    picture.planes[index].data = reinterpret_cast<const std::uint8_t*>(&samples[index]);
  }
  return levels_at(unscaled(picture), 0, 0);
}

// The samples are those of the standards' colour bars.
TEST(Sampling, FollowsTheMatrixRangeAndDepth) {
  EXPECT_EQ(convert({16, 128, 128}, ColorMatrix::bt601, false, 8), (Rgb{0, 0, 0}));
  EXPECT_EQ(convert({235, 128, 128}, ColorMatrix::bt709, false, 8), (Rgb{255, 255, 255}));
  EXPECT_EQ(convert({16, 128, 128}, ColorMatrix::bt601, true, 8), (Rgb{16, 16, 16}));
  EXPECT_EQ(convert({76, 85, 255}, ColorMatrix::bt601, true, 8), (Rgb{254, 0, 0}));
  EXPECT_EQ(convert({260, 399, 848}, ColorMatrix::bt601, false, 10), (Rgb{191, 0, 0}));
  EXPECT_EQ(convert({534, 253, 207}, ColorMatrix::bt709, false, 10), (Rgb{0, 191, 0}));
  EXPECT_EQ(convert({534 << 6, 253 << 6, 207 << 6}, ColorMatrix::bt709, false, 16),
            (Rgb{0, 191, 0}));
  EXPECT_EQ(convert({116, 960, 476}, ColorMatrix::bt2020, false, 10), (Rgb{0, 0, 255}));
  EXPECT_EQ(convert({1, 130, 255}, ColorMatrix::rgb, true, 8), (Rgb{1, 130, 255}));
  EXPECT_EQ(convert({0, 257 * 130, 65535}, ColorMatrix::rgb, true, 16), (Rgb{0, 130, 255}));
}

TEST(Sampling, RoundsOrdinaryVideoAsFfmpegDoes) {
  // Exact arithmetic would give 133, 86 and 65.
  EXPECT_EQ(convert({100, 112, 150}, ColorMatrix::bt601, false, 8), (Rgb{132, 85, 64}));
}

TEST(Sampling, ClampsSamplesOutsideTheirRange) {
  EXPECT_EQ(convert({0, 128, 128}, ColorMatrix::bt601, false, 8), (Rgb{0, 0, 0}));
  EXPECT_EQ(convert({65535, 65535, 65535}, ColorMatrix::bt2020, false, 16).blue, 255);
}

TEST(Sampling, RepeatsEachChromaSampleOverItsPixels) {
  const std::array<std::uint8_t, 3> luma{128, 128, 128};
  const std::array<std::uint8_t, 4> chroma{128, 138, 148, 128};
  Picture picture = picture_form(3, 2);
  picture.full_range = true;
  picture.planes = {Plane{luma.data(), 0, 1}, {chroma.data(), 0, 2}, {chroma.data() + 1, 0, 2}};
  const FrameSlot slot = unscaled(picture);
  EXPECT_EQ(levels_at(slot, 0, 0), (Rgb{142, 121, 128}));
  EXPECT_EQ(levels_at(slot, 1, 1), (Rgb{142, 121, 128}));
  EXPECT_EQ(levels_at(slot, 2, 1), (Rgb{128, 121, 163}));
}

// A textbook bilinear resize of the upright picture.
double expected_green(const Picture& picture, const Placement& placement, int x, int y) {
  const Orientation turn = picture.orientation;
  const int width = turn.transpose ? picture.height : picture.width;
  const int height = turn.transpose ? picture.width : picture.height;
  const FrameSlot slot = unscaled(picture);
  const auto upright = [&](int column, int row) {
    column = std::clamp(turn.flip_x ? width - 1 - column : column, 0, width - 1);
    row = std::clamp(turn.flip_y ? height - 1 - row : row, 0, height - 1);
    return read_pixel<std::uint8_t>(slot, turn.transpose ? row : column,
                                    turn.transpose ? column : row)
        .green;
  };
  const double across = (x + 0.5) * width / placement.width - 0.5;
  const double down = (y + 0.5) * height / placement.height - 0.5;
  const auto left = static_cast<int>(std::floor(across));
  const auto top = static_cast<int>(std::floor(down));
  return std::lerp(std::lerp(upright(left, top), upright(left + 1, top), across - left),
                   std::lerp(upright(left, top + 1), upright(left + 1, top + 1), across - left),
                   down - top);
}

TEST(Sampling, ResizesBilinearlyInEveryOrientationAndPadsTheRest) {
  std::mt19937 random(3);
  const auto side = [&] { return static_cast<int>(1 + random() % 70); };
  for (int trial = 0; trial < 48; ++trial) {
    Picture form = picture_form(side(), side());
    form.display_width = side();
    form.orientation = {(trial & 1) != 0, (trial & 2) != 0, (trial & 4) != 0};
    const RandomPicture picture(form, Packing::interleaved_chroma, trial);
    const InputFormat format{.width = 24, .height = 20, .fit = static_cast<Fit>(trial % 3)};
    const FrameSlot slot = make_slot(picture.view(), format);
    const Placement& at = slot.placement;
    for (int pixel = 0; pixel < format.width * format.height; ++pixel) {
      const int x = pixel % format.width - at.left;
      const int y = pixel / format.width - at.top;
      const bool inside = x >= 0 && x < at.width && y >= 0 && y < at.height;
      ASSERT_NEAR(levels_at(slot, x + at.left, y + at.top).green,
                  inside ? expected_green(slot.picture, at, x, y) : 114, 0.9)
          << "trial " << trial << ", pixel " << pixel;
    }
  }
}

// One axis of a crop, in pixels of the upright picture.
struct Cut {
  int first;
  int end;
  double used;  // The length, around its middle, that is resized.

  double weight(int pixel, int index, int count) const {
    const double scale = used / count;
    const double centre = (first + end - used) / 2 + (index + 0.5) * scale;
    return std::max(1 - std::abs(pixel + 0.5 - centre) / std::max(scale, 1.0), 0.0);
  }
};

constexpr auto filtered = pillow_levels<std::uint8_t>;

// A textbook antialiased resize of the crop alone. Pillow's rounds by half a level on each axis.
double filtered_green(const Picture& picture, Cut across, Cut down, const Placement& at, int x,
                      int y) {
  const Orientation turn = picture.orientation;
  const int width = turn.transpose ? picture.height : picture.width;
  const int height = turn.transpose ? picture.width : picture.height;
  const FrameSlot slot = unscaled(picture);
  double sum = 0;
  double total = 0;
  for (int row = down.first; row < down.end; ++row) {
    for (int column = across.first; column < across.end; ++column) {
      const double weight = across.weight(column, x, at.width) * down.weight(row, y, at.height);
      const int u = turn.flip_x ? width - 1 - column : column;
      const int v = turn.flip_y ? height - 1 - row : row;
      sum += weight *
             read_pixel<std::uint8_t>(slot, turn.transpose ? v : u, turn.transpose ? u : v).green;
      total += weight;
    }
  }
  return sum / total;
}

TEST(Sampling, FiltersARegionAloneInEveryOrientationAndFit) {
  std::mt19937 random(5);
  const auto cut = [&](int length) {
    const auto first = static_cast<int>(random() % (length / 2));
    const auto end = static_cast<int>(first + 1 + random() % (length - first));
    return Cut{first, end, 1.0 * (end - first)};
  };
  for (int trial = 0; trial < 72; ++trial) {
    Picture form = picture_form(61, 47);
    form.orientation = {(trial & 1) != 0, (trial & 2) != 0, (trial & 4) != 0};
    const int width = form.orientation.transpose ? form.height : form.width;
    form.display_height = form.orientation.transpose ? form.width : form.height;
    form.display_width = 2 * width;
    const RandomPicture picture(form, Packing::interleaved_chroma, trial);
    const Fit fit = std::array{Fit::stretch, Fit::centred, Fit::middle}[trial % 3];
    Cut across = cut(width);
    Cut down = cut(form.display_height);
    const Box region{2.0F * across.first + 0.8F, down.first - 0.4F, 2.0F * across.end - 0.8F,
                     down.end + 0.4F};
    const InputFormat format{.width = 12, .height = 8, .fit = fit, .padding = 114};
    const FrameSlot slot = make_slot(picture.view(), format, region);
    const Placement& at = slot.placement;
    if (fit == Fit::centred) {
      const double scale = std::min(12 / (2 * across.used), 8 / down.used);
      ASSERT_NEAR(at.width, 2 * across.used * scale, 1);
      ASSERT_NEAR(at.height, down.used * scale, 1);
    } else if (fit == Fit::middle) {
      down.used = std::min(down.used, 2 * across.used * 8 / 12);
      across.used = down.used * 12 / 8 / 2;
    }
    for (int pixel = 0; pixel < 12 * 8; ++pixel) {
      const int x = pixel % 12 - at.left;
      const int y = pixel / 12 - at.top;
      const bool inside = x >= 0 && x < at.width && y >= 0 && y < at.height;
      ASSERT_NEAR(filtered(slot, format, x + at.left, y + at.top).green,
                  inside ? filtered_green(slot.picture, across, down, at, x, y) : 114, 1.0)
          << "trial " << trial << ", pixel " << pixel;
    }
  }
}

// A textbook average of one stored plane over a rectangle of the upright picture, in its pixels.
double covered_mean(const Picture& picture, int plane, const std::array<double, 4>& edges) {
  const Orientation turn = picture.orientation;
  const int width = turn.transpose ? picture.height : picture.width;
  const int height = turn.transpose ? picture.width : picture.height;
  const auto overlap = [](int pixel, double from, double to) {
    return std::max(std::min(pixel + 1.0, to) - std::max(1.0 * pixel, from), 0.0);
  };
  double sum = 0;
  double total = 0;
  for (int pixel = 0; pixel < width * height; ++pixel) {
    const int column = pixel % width;
    const int row = pixel / width;
    const double weight = overlap(column, edges[0], edges[2]) * overlap(row, edges[1], edges[3]);
    const int u = turn.flip_x ? width - 1 - column : column;
    const int v = turn.flip_y ? height - 1 - row : row;
    const int shift = plane == 0 ? 0 : 1;
    sum +=
        weight * read_sample<std::uint8_t>(picture.planes[plane], (turn.transpose ? v : u) >> shift,
                                           (turn.transpose ? u : v) >> shift);
    total += weight;
  }
  return sum / total;
}

TEST(Sampling, AveragesEachPlaneByAreaInEveryOrientation) {
  std::mt19937 random(7);
  const InputFormat format{.width = 7, .height = 5, .area_above = 1};
  for (int trial = 0; trial < 24; ++trial) {
    Picture form = picture_form(8 + random() % 40, 2 + random() % 30);
    form.matrix = ColorMatrix::rgb;
    form.orientation = {(trial & 1) != 0, (trial & 2) != 0, (trial & 4) != 0};
    const RandomPicture picture(form, Packing::interleaved_chroma, trial);
    const FrameSlot slot = make_slot(picture.view(), format);
    const double across = (form.orientation.transpose ? form.height : form.width) / 7.0;
    const double down = (form.orientation.transpose ? form.width : form.height) / 5.0;
    for (int pixel = 0; pixel < 7 * 5; ++pixel) {
      const int x = pixel % 7;
      const int y = pixel / 7;
      // Along an axis that grows, the rectangle is still a pixel long.
      const double wide = std::max(across, 1.0) / 2;
      const double high = std::max(down, 1.0) / 2;
      const std::array edges{(x + 0.5) * across - wide, (y + 0.5) * down - high,
                             (x + 0.5) * across + wide, (y + 0.5) * down + high};
      const Rgb levels = expected_levels(slot, format, x, y);
      // Half a level of rounding, and along each axis shares that are within 1/512.
      ASSERT_NEAR(levels.red, covered_mean(slot.picture, 0, edges), 1.5) << trial;
      ASSERT_NEAR(levels.blue, covered_mean(slot.picture, 2, edges), 1.5) << trial;
    }
  }
}

TEST(Sampling, AFootprintsSharesAreWholeAndInsideItsRegionAtAnyScale) {
  std::mt19937 random(8);
  for (int trial = 0; trial < 400; ++trial) {
    Picture form = picture_form(1 + random() % (trial % 2 == 0 ? 32768 : 50), 1);
    form.orientation.flip_x = trial % 3 == 0;
    const InputFormat format{.width = static_cast<int>(1 + random() % 40), .height = 1};
    const AxisMap axis = make_slot(form, format, inner_region(form)).across;
    for (int index = 0; index < format.width; ++index) {
      const int shift = index % 2;
      std::uint64_t total = 0;
      Footprint(axis, index).for_each(shift, [&](int sample, std::uint32_t share) {
        total += sample >= axis.first >> shift && sample <= axis.last >> shift ? share : 1000;
      });
      ASSERT_EQ(total, 1U << share_bits) << "trial " << trial << ", pixel " << index;
    }
  }
}

TEST(Sampling, TheScaleOfEachRegionDecidesItsFilter) {
  const InputFormat format{.width = 640, .height = 640, .fit = Fit::centred, .area_above = 2};
  EXPECT_FALSE(make_slot(picture_form(1280, 720), format).by_area);
  EXPECT_TRUE(make_slot(picture_form(1920, 1080), format).by_area);
  EXPECT_FALSE(make_slot(picture_form(1920, 1080), format, Box{0, 0, 960, 540}).by_area);
}

TEST(Sampling, KeepsAnyRegionInsideThePicture) {
  Picture form = picture_form(900, 700);
  form.matrix = ColorMatrix::rgb;
  const RandomPicture picture(form, Packing::planar, 1);
  const auto levels = [&](const Box& region) {
    return filtered(make_slot(picture.view(), {1, 1}, region), {}, 0, 0);
  };
  const FrameSlot whole = unscaled(picture.view());
  EXPECT_EQ(levels({NAN, NAN, NAN, NAN}), levels_at(whole, 0, 0));
  EXPECT_EQ(levels({1e30F, 5, -3, 5}), levels_at(whole, 899, 5));
  EXPECT_NEAR(levels({-INFINITY, -9, INFINITY, 1e9F}).red, 127.5, 15);
}

TEST(Sampling, CountsOnlyTheRowsThatItReads) {
  const Picture picture = picture_form(1920, 1080);
  EXPECT_EQ(sampled_bytes(unscaled(picture)), 1920 * 1080 * 3 / 2);
  EXPECT_EQ(sampled_bytes(make_slot(picture, {.width = 640, .height = 360})), 1920 * 360 * 2);
  EXPECT_EQ(sampled_bytes(make_slot(picture, {.width = 640, .height = 360, .area_above = 1})),
            1920 * 1080 * 3 / 2);
}

TEST(Sampling, OrdersChannelsBeforeScalingThem) {
  const InputFormat format{.blue_first = true, .scale = {1, 2, 3}, .offset = {0.5F, 0, -1}};
  EXPECT_EQ(normalize(format, {10, 20, 30}), (std::array<float, 3>{30.5F, 40, 29}));
}

TEST(Placement, CentresAnOddPaddingWithTheExtraRowBelow) {
  const Placement placement = place(Fit::centred, 1280, 722, 640, 640);
  EXPECT_EQ(placement.height, 361);
  EXPECT_EQ(placement.top, 139);
  EXPECT_EQ(placement.left, 0);
}

TEST(Placement, MapsThePicturesEdgesBackExactly) {
  for (const Fit fit : {Fit::top_left, Fit::centred, Fit::stretch}) {
    for (const auto& [width, height] : {std::pair{3775, 1571}, {1571, 3775}, {9000, 1}, {7, 5}}) {
      const Placement at = place(fit, width, height, 640, 416);
      const auto point = [](int start, int length, float share) {
        return static_cast<float>(start) + static_cast<float>(length) * share;
      };
      const Box half{point(at.left, at.width, 0.5F), point(at.top, at.height, 0),
                     point(at.left, at.width, 1), point(at.top, at.height, 0.5F)};
      EXPECT_EQ(to_display(half, at), (Box{width / 2.0F, 0, width * 1.0F, height / 2.0F}));
    }
  }
}

}  // namespace
}  // namespace saccade
