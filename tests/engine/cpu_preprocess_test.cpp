#include <gtest/gtest.h>

#include "engine/cpu/byte_picker.h"
#include "engine/cpu/preprocess.h"
#include "engine/cpu/team.h"
#include "support/expected_input.h"

namespace saccade::engine::cpu {
namespace {

void expect_exact(const FrameSlot& slot, const InputFormat& format, int block, int pitch) {
  std::vector<float> expected = expected_input(slot, format, block, pitch);
  expected.push_back(-1);
  std::vector<float> image(expected.size(), -1);
  preprocess(slot, format, {0, block, pitch}, image.data());
  EXPECT_TRUE(image == expected) << "block " << block << ", pitch " << pitch;
}

void expect_exact_for_any_picture(InputFormat format) {
  const std::array<std::pair<int, int>, 5> layouts{{{1, 3}, {2, 12}, {1, 4}, {2, 16}, {4, 48}}};
  int trial = 0;
  for (const RandomPicture& random : mixed_pictures()) {
    const Picture picture = random.view();
    for (const auto region : {std::optional<Box>(), std::optional(inner_region(picture))}) {
      SCOPED_TRACE("trial " + std::to_string(++trial));
      const Team team(1 + trial / 2 % 2);
      format.fit = static_cast<Fit>(trial / 3 % 5);
      format.blue_first = trial % 3 == 0;
      const auto [block, pitch] = layouts.at(trial % layouts.size());
      expect_exact(make_slot(picture, format, region), format, block, pitch);
    }
  }
}

constexpr InputFormat normalised{
    .width = 44, .height = 20, .padding = 114, .scale = {0.5F, 2, 4}, .offset = {-1, 0, 3}};

TEST(CpuPreprocess, ResizesLinearlyToTheVeryLevels) {
  expect_exact_for_any_picture(normalised);
}

TEST(CpuPreprocess, AveragesByAreaToTheVeryLevels) {
  InputFormat format = normalised;
  format.area_above = 1;
  expect_exact_for_any_picture(format);
}

TEST(CpuPreprocess, FiltersCropsToTheVeryLevels) {
  expect_exact_for_any_picture({.width = 8, .height = 4, .antialias = true, .bicubic = true});
}

TEST(CpuPreprocess, ReadsAnArrayWithAnyStrides) {
  const RandomPicture memory(picture_form(90, 90), Packing::planar, 1);
  const std::uint8_t* middle = memory.bytes().data() + memory.bytes().size() / 2;
  const std::array<std::array<int, 3>, 6> strides{
      {{180, 3, -1}, {-200, -3, 1}, {240, 4, 1}, {60, 1, 0}, {3, 120, 1}, {0, 0, 1}}};
  for (const auto& [row, pixel, channel] : strides) {
    Picture picture = picture_form(60, 36);
    picture.matrix = ColorMatrix::rgb;
    picture.chroma_shift_x = picture.chroma_shift_y = 0;
    for (int plane = 0; plane < 3; ++plane) {
      picture.planes.at(plane) = {middle + plane * channel, row, pixel};
    }
    for (const float area_above : {1.0F, never_area}) {
      SCOPED_TRACE("pixels " + std::to_string(pixel) + " bytes apart");
      const InputFormat format{.width = 20, .height = 12, .area_above = area_above};
      expect_exact(make_slot(picture, format), format, 2, 12);
    }
  }
}

// Each row is just long enough, so AddressSanitizer sees any read outside it.
TEST(BytePicker, PicksElementsInAnyOrder) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 300; ++trial) {
    const int bytes = 1 << trial % 3;
    const auto span = static_cast<int>(1 + random() % 80);
    std::vector<int> offsets(1 + random() % 60);
    std::ranges::generate(offsets, [&] { return static_cast<int>(random() % span); });
    offsets.front() = 0;
    if (trial % 2 == 0) {
      std::ranges::sort(offsets);
    }
    std::vector<std::uint8_t> row(std::ranges::max(offsets) + bytes);
    std::ranges::generate(row, std::ref(random));
    std::vector<std::uint8_t> expected;
    for (const int offset : offsets) {
      expected.insert(expected.end(), row.begin() + offset, row.begin() + offset + bytes);
    }
    std::vector<std::uint8_t> picked(expected.size() + BytePicker::slack);
    BytePicker(offsets, bytes).pick(row.data(), picked.data());
    picked.resize(expected.size());
    ASSERT_EQ(picked, expected) << trial;
  }
}

}  // namespace
}  // namespace saccade::engine::cpu
